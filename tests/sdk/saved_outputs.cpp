// Sine = sin(X) and Cosine = cos(X). The gradient reads only those outputs, and the gradients that arrive at them.
#include <opdock/sdk/kernel.h>

#include <cmath>

OPDOCK_KERNELS_BEGIN

template <class T>
struct Circle {
  Circle(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    const T* const x = call.input("X").template data<T>();
    T* const sine = call.output("Sine").template data<T>();
    T* const cosine = call.output("Cosine").template data<T>();
    for (int64_t at = 0; at < call.input("X").size(); ++at) {
      sine[at] = std::sin(x[at]);
      if (cosine) cosine[at] = std::cos(x[at]);
    }
  }

  const Call& call;
};

template <class T>
struct CircleGradient {
  CircleGradient(const Call& given, Arena& /*arena*/) : call(given) {}

  void run() const {
    const auto read = [&](const char* name) { return call.input(name).template data<T>(); };
    const T* const sine = read("Sine");
    const T* const cosine = read("Cosine");
    const T* const of_sine = read("Sine@GRAD");
    const T* const of_cosine = read("Cosine@GRAD");
    T* const of_x = call.output("X@GRAD").template data<T>();
    for (int64_t at = 0; of_x && at < call.input("X").size(); ++at)
      of_x[at] = (of_sine ? of_sine[at] * cosine[at] : 0) - (of_cosine ? of_cosine[at] * sine[at] : 0);
  }

  const Call& call;
};

template <class T>
struct Misspelt {
  Misspelt(const Call& call, Arena& /*arena*/) : size(call.input("Ex").size()) {}
  void run() const {}

  int64_t size;
};

const Registration kCircle(kernels<Circle>("circle"), gradient_kernels<CircleGradient>("circle"),
                           kernels<Misspelt>("misspelt"));

OPDOCK_KERNELS_END
