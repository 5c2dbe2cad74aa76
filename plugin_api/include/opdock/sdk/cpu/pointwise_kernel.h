// A pointwise loss on a CPU.
#pragma once

#include <opdock/sdk/cpu/convert.h>
#include <opdock/sdk/pointwise_form.h>

#include <numeric>

OPDOCK_SDK_BEGIN
namespace detail {

template <class Loss, class T, bool kOfGradient>
class PointwiseKernel {
 public:
  PointwiseKernel(const Call& call, Arena& arena)
      : call_(call),
        tensors_(call, kOfGradient),
        tasks_(ceil_div(tensors_.size, kTaskSize)),
        task_sums_(arena.take<double>(tasks_)) {}

  void run() const {
    call_.parallel_for(tasks_, [this](int64_t task, int) { task_sums_[task] = run_task(task); });
    if (tensors_.reduced && tensors_.loss) {
      *tensors_.loss = static_cast<T>(std::accumulate(task_sums_, task_sums_ + tasks_, 0.0) * tensors_.factor);
    }
  }

 private:
  using Tensors = PointwiseTensors<Loss, T>;
  using R = Real<T>;
  static constexpr int64_t kTaskSize = 32768;  // about 10 us of work, which pays for waking a thread
  static constexpr int64_t kBlockSize = 512;   // widened copies stay in L1, and a lane's float sum stays short
  // A long formula fills the processor's window, which then reaches too few loads to keep the memory busy.
  static constexpr int64_t kAhead = 2048 / sizeof(T);

  // One block's elements, in the type that they are computed in.
  struct Block {
    const T* inputs[Tensors::kInputs];
    const T* upstream;  // null when the loss is reduced
    T* loss;
    T* slopes[Tensors::kSlopes];
    T* extras[Tensors::kExtras + 1];
  };

  double run_task(int64_t task) const {
    const int64_t end = lesser((task + 1) * kTaskSize, tensors_.size);
    HWY_ALIGN T buffers[Tensors::kInputs + Tensors::kSlopes][kBlockSize];
    double sum = 0;
    for (int64_t first = task * kTaskSize; first < end; first += kBlockSize) {
      const int64_t count = lesser(kBlockSize, end - first);
      Block block{};
      for (int i = 0; i < Tensors::kInputs; ++i)
        block.inputs[i] = readable(tensors_.inputs[i], first, count, buffers[i]);
      for (int i = 0; i < Tensors::kSlopes; ++i) {
        if (tensors_.slopes[i]) block.slopes[i] = writable(tensors_.slopes[i], first, buffers[Tensors::kInputs + i]);
      }
      for (int i = 0; i < Tensors::kExtras; ++i) {
        if (tensors_.extras[i]) block.extras[i] = tensors_.extras[i] + first;
      }
      if (!tensors_.reduced && tensors_.upstream) block.upstream = tensors_.upstream + first;
      if (!tensors_.reduced && tensors_.loss) block.loss = tensors_.loss + first;

      if constexpr (!kOfGradient) {
        sum += run_block<true>(block, count);
      } else {
        sum += tensors_.pass == PointwisePass::both ? run_block<true>(block, count) : run_block<false>(block, count);
      }
      for (int i = 0; i < Tensors::kSlopes; ++i) {
        if (block.slopes[i]) commit(block.slopes[i], tensors_.slopes[i], first, count);
      }
    }
    return sum;
  }

  template <bool kValues>
  HWY_INLINE double run_block(const Block block, int64_t count) const {
    R arguments[Tensors::kInputs + Tensors::kAttributes];
    for (int i = 0; i < Tensors::kAttributes; ++i) arguments[Tensors::kInputs + i] = tensors_.attributes[i];
    const R weight = kOfGradient && tensors_.reduced ? *tensors_.upstream * tensors_.factor : 0;
    Vec<T> sum = splat(T{0});
    int64_t at = 0;
    for (; at + kLanes<T> <= count; at += kLanes<T>) sum += step<kValues, true>(block, at, 0, arguments, weight);
    if (at < count) {
      const Vec<T> values = step<kValues, false>(block, at, count - at, arguments, weight);
      sum += hn::IfThenElseZero(hn::FirstN(kTag<T>, count - at), values);
    }
    return sum_of(sum);
  }

  template <bool kWhole>
  HWY_INLINE static R read(const T* from, int64_t count) {
    if (kWhole) __builtin_prefetch(from + kAhead);
    return R::of(kWhole ? load(from) : load_first(from, count, T{0}));
  }

  template <bool kWhole>
  HWY_INLINE static void write(R value, T* to, int64_t at, int64_t count) {
    if (!to) return;
    if (kWhole) __builtin_prefetch(to + at + kAhead);
    kWhole ? store(value.raw, to + at) : store_first(value.raw, count, to + at);
  }

  // One vector of elements, or the first `count` lanes of one.
  template <bool kValues, bool kWhole, size_t kArguments>
  HWY_INLINE static Vec<T> step(const Block& block, int64_t at, int64_t count, R (&arguments)[kArguments], R weight) {
    for (int i = 0; i < Tensors::kInputs; ++i) arguments[i] = read<kWhole>(block.inputs[i] + at, count);
    const Point<R> point = evaluate<Loss>(arguments);
    if constexpr (kOfGradient) {
      if (block.upstream) weight = read<kWhole>(block.upstream + at, count);
      for (int i = 0; i < Tensors::kSlopes; ++i) write<kWhole>(weight * point.slopes[i], block.slopes[i], at, count);
    } else {
      for (int i = 0; i < Tensors::kExtras; ++i) write<kWhole>(point.extras[i], block.extras[i], at, count);
    }
    if constexpr (!kValues) return splat(T{0});
    write<kWhole>(point.value, block.loss, at, count);
    return point.value.raw;
  }

  const Call& call_;
  Tensors tensors_;
  int64_t tasks_;
  double* task_sums_;
};

}  // namespace detail
OPDOCK_SDK_END
