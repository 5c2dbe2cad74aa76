// A pointwise loss on a GPU.
#pragma once

#include <opdock/sdk/cuda/packet.h>
#include <opdock/sdk/cuda/team.h>
#include <opdock/sdk/pointwise_form.h>

OPDOCK_SDK_BEGIN
namespace detail {

// Computes one packet, and returns the sum of its losses.
template <class Loss, class T, PointwisePass kPass>
OPDOCK_KERNEL_INLINE T pointwise_packet(const PointwiseTensors<Loss, T>& tensors, int64_t first, T reduced_weight) {
  using Tensors = PointwiseTensors<Loss, T>;
  constexpr bool kValues = kPass != PointwisePass::slopes;
  constexpr bool kSlopes = kPass != PointwisePass::values;
  const int64_t count = tensors.size - first;

  Packet<T> inputs[Tensors::kInputs];
  for (int i = 0; i < Tensors::kInputs; ++i) inputs[i] = load_packet(tensors.inputs[i], first, count);
  Packet<T> weights{{reduced_weight, reduced_weight, reduced_weight, reduced_weight}};
  if (kSlopes && !tensors.reduced) weights = load_packet(tensors.upstream + first, count);

  Packet<T> values;
  Packet<T> slopes[Tensors::kSlopes];
  Packet<T> extras[Tensors::kExtras + 1];
  T sum = 0;
  for (int at = 0; at < kPacketSize; ++at) {
    Real<T> arguments[Tensors::kInputs + Tensors::kAttributes];
    for (int i = 0; i < Tensors::kInputs; ++i) arguments[i].raw = inputs[i].elements[at];
    for (int i = 0; i < Tensors::kAttributes; ++i) arguments[Tensors::kInputs + i].raw = tensors.attributes[i];
    const Point<Real<T>> point = evaluate<Loss>(arguments);
    values.elements[at] = point.value.raw;
    for (int i = 0; i < Tensors::kSlopes; ++i) slopes[i].elements[at] = weights.elements[at] * point.slopes[i].raw;
    for (int i = 0; i < Tensors::kExtras; ++i) extras[i].elements[at] = point.extras[i].raw;
    if (kValues && at < count) sum += point.value.raw;
  }

  if (kValues && !tensors.reduced) store_packet(values, tensors.loss + first, count);
  for (int i = 0; i < Tensors::kSlopes; ++i) {
    if (kSlopes && tensors.slopes[i]) store_packet(slopes[i], tensors.slopes[i], first, count);
  }
  for (int i = 0; i < Tensors::kExtras; ++i) {
    if (!kSlopes && tensors.extras[i]) store_packet(extras[i], tensors.extras[i] + first, count);
  }
  return sum;
}

template <class Loss, class T, PointwisePass kPass>
__global__ void pointwise_pass(PointwiseTensors<Loss, T> tensors, double* block_sums) {
  const bool one_weight = kPass != PointwisePass::values && tensors.reduced;
  const auto weight = static_cast<T>(one_weight ? *tensors.upstream * tensors.factor : 0);
  double sum = 0;
  for (int64_t first = thread_in_grid() * kPacketSize; first < tensors.size; first += threads_in_grid() * kPacketSize) {
    sum += pointwise_packet<Loss, T, kPass>(tensors, first, weight);
  }
  if (kPass == PointwisePass::slopes || !tensors.reduced) return;
  sum = Block::sum(sum);
  if (Block::rank() == 0) block_sums[blockIdx.x] = sum;
}

template <class Loss, class T, bool kOfGradient>
class PointwiseKernel {
 public:
  PointwiseKernel(const Call& call, Arena& arena)
      : call_(call),
        tensors_(call, kOfGradient),
        grid_(striding_grid(ceil_div(tensors_.size, kPacketSize))),
        block_sums_(arena.take<double>(grid_.blocks)) {}

  void run() const {
    if constexpr (!kOfGradient) {
      launch<pointwise_pass<Loss, T, PointwisePass::values>>(call_, grid_, tensors_, block_sums_);
    } else if (tensors_.pass == PointwisePass::both) {
      launch<pointwise_pass<Loss, T, PointwisePass::both>>(call_, grid_, tensors_, block_sums_);
    } else {
      launch<pointwise_pass<Loss, T, PointwisePass::slopes>>(call_, grid_, tensors_, block_sums_);
    }
    if (tensors_.reduced && tensors_.loss) {
      launch<write_total<T>>(call_, {1, kBlockThreads}, block_sums_, grid_.blocks, tensors_.factor, tensors_.loss);
    }
  }

 private:
  const Call& call_;
  PointwiseTensors<Loss, T> tensors_;
  Grid grid_;
  double* block_sums_;
};

}  // namespace detail
OPDOCK_SDK_END
