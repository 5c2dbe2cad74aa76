// A pointwise loss on a GPU.
#pragma once

#include <opdock/sdk/cuda/packet.h>
#include <opdock/sdk/cuda/team.h>
#include <opdock/sdk/pointwise_tensors.h>

OPDOCK_SDK_BEGIN
namespace detail {

template <class T>
OPDOCK_KERNEL_INLINE Packet<T> packet_or_constant(Floats<T> from, int64_t first, int64_t count, T constant) {
  return from ? load_packet(from, first, count) : Packet<T>{{constant, constant, constant, constant}};
}

// Computes one packet, and returns the sum of its losses.
template <class Loss, class T, PointwisePass kPass>
OPDOCK_KERNEL_INLINE T pointwise_packet(const PointwiseTensors<Loss, T>& tensors, int64_t first, T reduced_weight) {
  using Formula = PointwiseFormula<Loss>;
  constexpr bool kValues = kPass != PointwisePass::slopes;
  constexpr bool kSlopes = kPass != PointwisePass::values;
  const int64_t count = tensors.size - first;

  Packet<T> inputs[Formula::kArguments];
  for (int i = 0; i < Formula::kArguments; ++i)
    inputs[i] = packet_or_constant(tensors.arguments[i], first, count, tensors.constants[i]);
  Packet<T> weights{{reduced_weight, reduced_weight, reduced_weight, reduced_weight}};
  if (kSlopes && !tensors.reduced) weights = load_packet(tensors.upstream + first, count);

  Packet<T> values;
  Packet<T> slopes[Formula::kSlopes];
  Packet<T> extras[Formula::kExtras + 1];
  T sum = 0;
  OPDOCK_UNROLL
  for (int at = 0; at < kPacketSize; ++at) {
    Real<T> arguments[Formula::kArguments];
    for (int i = 0; i < Formula::kArguments; ++i) arguments[i].raw = inputs[i].elements[at];
    const auto point = Formula::template at<kSlopes>(arguments);
    values.elements[at] = point.value.raw;
    for (int i = 0; i < Formula::kSlopes; ++i) slopes[i].elements[at] = weights.elements[at] * point.slopes[i].raw;
    for (int i = 0; i < Formula::kExtras; ++i) extras[i].elements[at] = point.extras[i].raw;
    if (kValues && at < count) sum += point.value.raw;
  }

  if (kValues && !tensors.reduced) store_packet(values, tensors.loss + first, count);
  for (int i = 0; i < Formula::kSlopes; ++i) {
    if (kSlopes && tensors.slopes[i]) store_packet(slopes[i], tensors.slopes[i], first, count);
  }
  for (int i = 0; i < Formula::kExtras; ++i) {
    if (!kSlopes && tensors.extras[i]) store_packet(extras[i], tensors.extras[i] + first, count);
  }
  return sum;
}

// A second derivative needs too many registers for a whole packet at once.
template <class Loss, class T>
OPDOCK_KERNEL_INLINE T second_derivative_at(const PointwiseTensors<Loss, T>& tensors, int64_t at, T reduced_weight) {
  using Formula = PointwiseFormula<Loss>;
  Real<T> arguments[Formula::kArguments];
  Real<T> directions[Formula::kArguments];
  for (int i = 0; i < Formula::kArguments; ++i) {
    arguments[i].raw = tensors.arguments[i] ? tensors.arguments[i][at] : tensors.constants[i];
    if (tensors.directions[i]) directions[i].raw = tensors.directions[i][at];
  }
  Real<T> of_value;
  Real<T> of_slopes[Formula::kSlopes];
  Formula::changes(arguments, directions, tensors.argument_of_slope, of_value, of_slopes);
  const T weight = tensors.reduced ? reduced_weight : tensors.upstream[at];
  for (int i = 0; i < Formula::kSlopes; ++i) {
    if (tensors.slopes[i]) tensors.slopes[i].set(at, weight * of_slopes[i].raw);
  }
  if (tensors.loss && !tensors.reduced) tensors.loss[at] = of_value.raw;
  return of_value.raw;
}

template <PointwisePass kPass>
inline constexpr int kElementsAtOnce = kPass == PointwisePass::second ? 1 : kPacketSize;

template <class Loss, class T, PointwisePass kPass>
__global__ void pointwise_pass(PointwiseTensors<Loss, T> tensors, double* block_sums) {
  constexpr int kStep = kElementsAtOnce<kPass>;
  const bool one_weight = kPass != PointwisePass::values && tensors.reduced;
  const auto weight = static_cast<T>(one_weight ? *tensors.upstream * tensors.factor : 0);
  double sum = 0;
  for (int64_t first = thread_in_grid() * kStep; first < tensors.size; first += threads_in_grid() * kStep) {
    if constexpr (kPass == PointwisePass::second) {
      sum += second_derivative_at(tensors, first, weight);
    } else {
      sum += pointwise_packet<Loss, T, kPass>(tensors, first, weight);
    }
  }
  if (kPass == PointwisePass::slopes || !tensors.reduced) return;
  sum = Block::sum(sum);
  if (Block::rank() == 0) block_sums[blockIdx.x] = sum;
}

template <class Loss, class T, int kOrder>
class PointwiseKernel {
 public:
  PointwiseKernel(const Call& call, Arena& arena)
      : call_(call),
        tensors_(call, kOrder),
        grid_(striding_grid(ceil_div(tensors_.size, kOrder > 1 ? 1 : kPacketSize))),
        block_sums_(arena.take<double>(grid_.blocks)) {}

  void run() const {
    if constexpr (kOrder == 0) {
      launch_pass<PointwisePass::values>();
    } else if constexpr (kOrder > 1) {
      launch_pass<PointwisePass::second>();
    } else {
      tensors_.pass == PointwisePass::both ? launch_pass<PointwisePass::both>() : launch_pass<PointwisePass::slopes>();
    }
    if (tensors_.reduced && tensors_.loss) {
      launch<write_total<T>>(call_, {1, kBlockThreads}, block_sums_, grid_.blocks, tensors_.factor, tensors_.loss);
    }
  }

 private:
  template <PointwisePass kPass>
  void launch_pass() const {
    launch<pointwise_pass<Loss, T, kPass>>(call_, grid_, tensors_, block_sums_);
  }

  const Call& call_;
  PointwiseTensors<Loss, T> tensors_;
  Grid grid_;
  double* block_sums_;
};

}  // namespace detail
OPDOCK_SDK_END
