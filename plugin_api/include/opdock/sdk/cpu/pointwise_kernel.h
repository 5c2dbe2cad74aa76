// A pointwise loss on a CPU.
#pragma once

#include <opdock/sdk/cpu/convert.h>
#include <opdock/sdk/pointwise_tensors.h>
#include <opdock/sdk/reals.h>

#include <cmath>
#include <functional>
#include <numeric>

OPDOCK_SDK_BEGIN
namespace detail {

template <class Loss, class T, int kOrder>
class PointwiseKernel {
 public:
  PointwiseKernel(const Call& call, Arena& arena)
      : call_(call),
        tensors_(call, kOrder),
        tasks_(ceil_div(tensors_.size, kTaskSize)),
        task_sums_(arena.take<double>(tasks_)) {}

  void run() const {
    call_.parallel_for(tasks_, [this](int64_t task, int) { task_sums_[task] = run_task(task); });
    if (tensors_.reduced && tensors_.loss) {
      *tensors_.loss = static_cast<T>(std::accumulate(task_sums_, task_sums_ + tasks_, 0.0) * tensors_.factor);
    }
  }

 private:
  using Formula = PointwiseFormula<Loss>;
  using R = Real<T>;
  static constexpr int kArguments = Formula::kArguments;
  static constexpr int kDirections = kOrder > 1 ? kArguments : 0;
  static constexpr int kSlopes = kOrder > 0 ? Formula::kSlopes : 0;
  static constexpr int kUsualSlopes = 2;
  static constexpr int kExtras = kOrder > 0 ? 0 : Formula::kExtras;
  static constexpr int64_t kTaskSize = 32768;  // about 10 us of work, which pays for waking a thread
  static constexpr int64_t kBlockSize = 512;   // widened copies stay in L1, and a lane's float sum stays short
  // A long formula fills the processor's window, which then reaches too few loads to keep the memory busy.
  static constexpr int64_t kAhead = 2048 / sizeof(T);

  // What a block reads and writes: its arguments, directions and upstream, and its slopes or extras and loss.
  static constexpr int kUpstream = kArguments + kDirections;
  static constexpr int kReads = kUpstream + (kOrder > 0 ? 1 : 0);
  static constexpr int kLoss = kSlopes + kExtras;
  static constexpr int kWrites = kLoss + 1;

  // Whole vectors of elements, in the type that they are computed in.
  struct Block {
    const T* from[kReads];  // null where constant
    T* to[kWrites];         // null where unwanted
    int64_t count;
  };

  Floats<T> source(int index) const {
    if (index < kArguments) return tensors_.arguments[index];
    if (index < kUpstream) return tensors_.directions[index - kArguments];
    return {tensors_.reduced ? nullptr : const_cast<T*>(tensors_.upstream)};
  }
  T constant_source(int index) const {
    if (index < kArguments) return tensors_.constants[index];
    return index < kUpstream ? 0 : static_cast<T>(*tensors_.upstream * tensors_.factor);
  }
  Floats<T> destination(int index) const {
    if (index < kSlopes) return tensors_.slopes[index];
    if (index < kLoss) return {tensors_.extras[index]};
    return {tensors_.reduced ? nullptr : tensors_.loss};
  }

  double run_task(int64_t task) const {
    const int64_t start = task * kTaskSize;
    const int64_t end = lesser(start + kTaskSize, tensors_.size);
    HWY_ALIGN T read[kReads][kBlockSize];
    HWY_ALIGN T written[kWrites][kBlockSize];
    double sum = 0;
    for (int64_t first = start, count = 0; first < end; first += count) {
      // The last few elements are a block of their own, which is copied, so that the formula is compiled once.
      const bool is_tail = end - first < kLanes<T>;
      count = is_tail ? end - first : lesser(kBlockSize, (end - first) / kLanes<T> * kLanes<T>);
      Block block;
      block.count = count;
      HWY_UNROLL(32)
      for (int i = 0; i < kReads; ++i) {
        block.from[i] = source(i) ? readable(source(i), first, count, read[i]) : nullptr;
        if (is_tail && source(i)) store(load_first(std::exchange(block.from[i], read[i]), count, T{1}), read[i]);
      }
      HWY_UNROLL(32)
      for (int i = 0; i < kWrites; ++i)
        block.to[i] = !destination(i) ? nullptr : is_tail ? written[i] : writable(destination(i), first, written[i]);

      sum += kOrder == 1 && tensors_.pass == PointwisePass::slopes ? run_block<kOrder != 1>(block)
                                                                   : run_block<true>(block);
      HWY_UNROLL(32)
      for (int i = 0; i < kWrites; ++i) {
        if (block.to[i] == written[i]) copy_out(written[i], destination(i), first, count);
      }
    }
    return sum;
  }

  template <bool kValues>
  HWY_INLINE double run_block(const Block& block) const {
    if constexpr (kOrder == 1 && Formula::kIsValueAlone && std::is_same_v<T, float>) {
      // The value is computed even if it is unwanted, because its NaN must reach the slopes.
      // Mostly just the prediction has a gradient, and the target none.
      const bool first_alone = std::all_of(block.to + 1, block.to + kSlopes, std::logical_not());
      const double sum = first_alone ? sweep<true, Care::hasty, 1>(block) : sweep<true, Care::hasty, kLoss>(block);
      return std::isnan(sum) ? sweep<true, Care::careful, kLoss>(block) : sum;
    } else if constexpr (kOrder == 1 && kSlopes > kUsualSlopes && std::is_same_v<T, float>) {
      const bool few = std::all_of(block.to + kUsualSlopes, block.to + kSlopes, std::logical_not());
      return few ? sweep<kValues, Care::careful, kUsualSlopes>(block) : sweep<true, Care::careful, kLoss>(block);
    } else {
      return sweep<kValues, Care::careful, kLoss>(block);
    }
  }

  /// Writes the first kFirst of the slopes or extras, and returns the sum of the losses. After haste, NaN asks for
  /// care.
  template <bool kValues, Care kCare, int kFirst>
  [[gnu::flatten, gnu::noinline]] double sweep(const Block& given) const {
    Block block = given;
    Reals<T, kReads> constants;
    unrolled<kReads>([&](int i) OPDOCK_INLINE_LAMBDA {
      if (!block.from[i]) constants.of[i].raw = splat(constant_source(i));
    });
    Vec<T> sum = splat(T{0});
    Vec<T> slope_sum = splat(T{0});  // Adding is the cheapest way to notice a NaN.
    for (int64_t at = 0; at < block.count; at += kLanes<T>) {
      Reals<T, kReads> read;
      unrolled<kReads>([&](int i) OPDOCK_INLINE_LAMBDA {
        read.of[i] = constants.of[i];
        if (i > 0 && !block.from[i]) return;
        __builtin_prefetch(block.from[i] + at + kAhead);
        read.of[i].raw = load(block.from[i] + at);
      });
      Reals<T, kWrites> results;
      compute<kCare>(read.of, results.of);
      unrolled<kWrites>([&](int i) OPDOCK_INLINE_LAMBDA {
        if (!(i == kLoss ? kValues : i < kFirst) || !block.to[i]) return;
        __builtin_prefetch(block.to[i] + at + kAhead);
        store(results.of[i].raw, block.to[i] + at);
        if (kCare == Care::hasty && i < kLoss) slope_sum += results.of[i].raw;
      });
      if (kValues) sum += results.of[kLoss].raw;
    }
    if (!hn::AllFalse(kTag<T>, hn::IsNaN(slope_sum))) return kNaN<double>;
    return sum_of(hn::IfThenElseZero(hn::FirstN(kTag<T>, lesser<int64_t>(block.count, kLanes<T>)), sum));
  }

  template <Care kCare>
  HWY_INLINE void compute(const R (&read)[kReads], R (&results)[kWrites]) const {
    if constexpr (kOrder > 1) {
      Formula::changes(read, read + kArguments, tensors_.argument_of_slope, results[kLoss], results);
      HWY_UNROLL(32)
      for (int i = 0; i < kSlopes; ++i) results[i] = read[kUpstream] * results[i];
    } else {
      const auto point = Formula::template at<kOrder == 1, kCare>(read);
      results[kLoss] = point.value;
      unrolled<kLoss>([&](int i) OPDOCK_INLINE_LAMBDA {
        results[i] = kOrder == 1 ? read[kReads - 1] * point.slopes[i] : point.extras[i];
      });
    }
  }

  const Call& call_;
  PointwiseTensors<Loss, T> tensors_;
  int64_t tasks_;
  double* task_sums_;
};

}  // namespace detail
OPDOCK_SDK_END
