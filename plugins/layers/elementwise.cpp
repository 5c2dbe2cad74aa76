// The layers without parameters.
#include <opdock/sdk/kernel.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

OPDOCK_KERNELS_BEGIN

// Makes a kernel of a function, for an op that needs no workspace.
template <void (*Run)(const Call&)>
struct Plain {
  Plain(const Call& given, Arena& /*arena*/) : call(given) {}
  void run() const { Run(call); }

  const Call& call;
};

// Sets each element of the first output to function(the first input's element, the last input's).
template <class T, class Function>
void map_elements(const Call& call, const Function& function) {
  if (!call.output(0)) return;
  const T* const x = call.input(0).data<T>();
  std::transform(x, x + call.input(0).size(), call.input(call.input_count() - 1).data<T>(), call.output(0).data<T>(),
                 function);
}

template <class T>
void sigmoid(const Call& call) {
  map_elements<T>(call, [](T x, T /*same*/) {
    const T decay = std::exp(-std::abs(x));
    return (x < 0 ? decay : 1) / (1 + decay);
  });
}

template <class T>
void sigmoid_gradient(const Call& call) {
  map_elements<T>(call, [](T x, T upstream) {
    const T decay = std::exp(-std::abs(x));
    return upstream * decay / ((1 + decay) * (1 + decay));
  });
}

template <class T>
void scale(const Call& call) {
  const double factor = call.attribute("scale").real();
  const double bias = call.attribute("bias").real();
  map_elements<T>(call, [=](T x, T /*same*/) { return static_cast<T>(factor * x + bias); });
}

template <class T>
void scale_gradient(const Call& call) {
  const double factor = call.attribute("scale").real();
  map_elements<T>(call, [=](T /*x*/, T upstream) { return static_cast<T>(factor * upstream); });
}

template <class T>
void add(const Call& call) {
  map_elements<T>(call, std::plus<T>());
}

template <class T>
void add_gradient(const Call& call) {
  const Tensor upstream = call.input("Out@GRAD");
  for (const int output : {0, 1}) {
    if (call.output(output)) std::copy_n(upstream.data<T>(), upstream.size(), call.output(output).data<T>());
  }
}

// The gradient op has the upstream gradient as a second input.
template <class T>
void softmax(const Call& call) {
  if (!call.output(0)) return;
  const Tensor input = call.input(0);
  const int64_t columns = input.rank() == 0 ? 1 : input.dim(-1);
  for (int64_t first = 0; first < input.size(); first += columns) {
    const T* const x = input.data<T>() + first;
    T* const out = call.output(0).data<T>() + first;
    const T highest = *std::max_element(x, x + columns);
    std::transform(x, x + columns, out, [=](T each) { return std::exp(each - highest); });
    const double sum = std::accumulate(out, out + columns, 0.0);
    std::transform(out, out + columns, out, [=](T each) { return static_cast<T>(each / sum); });
    if (call.input_count() == 1) continue;
    const T* const upstream = call.input(1).data<T>() + first;
    const double mean = std::inner_product(out, out + columns, upstream, 0.0);
    std::transform(out, out + columns, upstream, out,
                   [=](T share, T up) { return static_cast<T>(share * (up - mean)); });
  }
}

template <class T>
using Sigmoid = Plain<sigmoid<T>>;
template <class T>
using SigmoidGradient = Plain<sigmoid_gradient<T>>;
template <class T>
using Scale = Plain<scale<T>>;
template <class T>
using ScaleGradient = Plain<scale_gradient<T>>;
template <class T>
using Add = Plain<add<T>>;
template <class T>
using AddGradient = Plain<add_gradient<T>>;
template <class T>
using Softmax = Plain<softmax<T>>;

const Registration kElementwise(kernels<Sigmoid>("sigmoid"), gradient_kernels<SigmoidGradient>("sigmoid"),
                                kernels<Scale>("scale"), gradient_kernels<ScaleGradient>("scale"), kernels<Add>("add"),
                                gradient_kernels<AddGradient>("add"), kernels<Softmax>("softmax"),
                                gradient_kernels<Softmax>("softmax"));

OPDOCK_KERNELS_END
