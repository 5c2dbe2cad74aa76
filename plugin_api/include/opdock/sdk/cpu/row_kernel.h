// A row op on a CPU: how its rows are shared among threads, and how they meet the lanes.
#pragma once

#include <opdock/sdk/cpu/row_staging.h>
#include <opdock/sdk/cpu/row_sweep.h>
#include <opdock/sdk/row_tensors.h>

#include <numeric>

OPDOCK_SDK_BEGIN
namespace detail {

template <class Formula, class T, int kOrder>
class RowKernel {
  using Counts = RowCounts<Formula>;
  using Arrays = RowArrays<Formula, T>;

 public:
  RowKernel(const Call& call, Arena& arena)
      : call_(call),
        tensors_(call, kOrder),
        width_(band_width()),
        rows_in_task_(round_up(ceil_div(kTaskSize, tensors_.size + kLanes<T>), width_)),
        tasks_(ceil_div(tensors_.rows, rows_in_task_)),
        staged_size_(round_up(round_up(tensors_.size, Transposer<T>::kSide) * width_, OPDOCK_WORKSPACE_ALIGNMENT)),
        task_sums_(arena.take<double>(tasks_)) {
    classes_ = arena.take<T>(reads_class_inputs() ? Counts::kClassInputs : 0, tensors_.size);
    const int workers = tasks_ > 1 ? call.thread_count() : static_cast<int>(tasks_);
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (reads(index)) staged_reads_[index] = arena.take<T>(workers, staged_size_);
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index)) staged_writes_[index] = arena.take<T>(workers, staged_size_);
    }
    scratch_ = arena.take<T>(workers, width_ > 1 && tensors_.inner == 1 ? staged_size_ : 0);
  }

  void run() const {
    const double factor = tensors_.factor(weight_of_rows());
    stage_class_inputs();
    call_.parallel_for(tasks_, [&](int64_t task, int worker) {
      const int64_t first = task * rows_in_task_;
      task_sums_[task] = run_rows(first, lesser(first + rows_in_task_, tensors_.rows), worker, factor);
    });
    if (tensors_.reduction != Reduction::none && losses())
      *losses() = static_cast<T>(std::accumulate(task_sums_, task_sums_ + tasks_, 0.0) * factor);
  }

 private:
  static constexpr int64_t kTaskSize = 32768;  // about 20 us of work, which pays for waking a thread
  // Up to here, reducing across the lanes costs more than moving each row into a lane of its own.
  static constexpr int64_t kLongestInLane = 4 * kLanes<T>;
  static constexpr int64_t kElementsInBand = 4096;  // a staged array stays in L1
  // Each variant of the passes takes seconds to compile, so the rarer calls share the general ones.
  static constexpr bool kHasBands = kOrder < 2;
  static constexpr bool kSpecialises = Counts::kClassInputs > 0 && kOrder < 2 && std::is_same_v<T, float>;

  /// How many rows are staged together, one to a lane. It is 1 if each row lies across the lanes.
  int64_t band_width() const {
    const bool is_strided = tensors_.inner >= greater(kLanes<T> / 2, 2);
    if (!kHasBands || (tensors_.size > kLongestInLane && !is_strided)) return 1;
    const int64_t fitting =
        is_strided ? lesser(kElementsInBand / greater<int64_t>(tensors_.size, 1), tensors_.rows) : 1;
    return round_up(greater<int64_t>(fitting, 1), kLanes<T>);
  }

  bool reads_class_inputs() const { return tensors_.has_class_inputs || !kSpecialises; }
  T* losses() const { return Counts::kIsLoss ? tensors_.outputs[Counts::kInputs].native() : nullptr; }

  static constexpr bool reads(int index) {
    return index < Counts::kInputs || (index < Arrays::kUpstream ? kOrder > 1 : kOrder > 0 && !Counts::kIsLoss);
  }
  static constexpr bool writes(int index) {
    return index < Counts::kInputs ? kOrder > 0 : kOrder != 1 && !Counts::kIsLoss;
  }
  Floats<T> source(int index) const {
    if (index < Counts::kInputs) return tensors_.inputs[index];
    return index < Arrays::kUpstream ? tensors_.directions[index - Counts::kInputs] : tensors_.upstream;
  }

  double weight_of_rows() const {
    if (!Counts::kHasLabel) return static_cast<double>(tensors_.rows);
    int64_t live_rows = 0;
    double weight = 0;
    for (int64_t row = 0; row < tensors_.rows; ++row) {
      if (tensors_.has_bad_label(row)) throw tensors_.fault_at(row);
      live_rows += tensors_.is_live(row) ? 1 : 0;
      if (tensors_.label_weights && tensors_.is_live(row)) weight += tensors_.label_weight(row);
    }
    return tensors_.label_weights ? weight : static_cast<double>(live_rows);
  }

  void stage_class_inputs() const {
    for (int index = 0; reads_class_inputs() && index < Counts::kClassInputs; ++index) {
      T* const staged = classes_ + index * tensors_.size;
      if (tensors_.class_inputs[index]) {
        copy_in(tensors_.class_inputs[index], 0, tensors_.size, staged);
      } else {
        std::fill_n(staged, tensors_.size, static_cast<T>(kRowPlan<Formula>.class_defaults[index]));
      }
    }
  }

  /// Returns the sum of their losses.
  double run_rows(int64_t first, int64_t end, int worker, double factor) const {
    Arrays staged{.from = {},
                  .to = {},
                  .class_inputs = {},
                  .attributes = tensors_.attributes,
                  .elements = tensors_.size,
                  .stride = width_,
                  .next_row = 0};
    for (int index = 0; reads_class_inputs() && index < Counts::kClassInputs; ++index)
      staged.class_inputs[index] = classes_ + index * tensors_.size;
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (!reads(index)) continue;
      staged.from[index] = staged_read(index, worker);
      if (!source(index)) std::fill_n(staged_read(index, worker), staged_size_, T{0});
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      // The first is written even if it is unwanted, because it also holds the kept exponentials.
      const bool is_first = index == 0 || !writes(0);
      if (writes(index) && (is_first || tensors_.outputs[index]))
        staged.to[index] = staged_writes_[index] + worker * staged_size_;
    }

    double sum = 0;
    for (int64_t row = first; row < end; row += width_) {
      if constexpr (kHasBands) {
        if (width_ > 1)
          sum +=
              run_band({row, lesser(width_, end - row), tensors_.size, tensors_.inner, width_}, staged, worker, factor);
      }
      if (width_ == 1) sum += run_row(row, staged, worker, factor);
    }
    return sum;
  }

  T* staged_read(int index, int worker) const { return staged_reads_[index] + worker * staged_size_; }

  HWY_INLINE void set_numbers(int64_t row, double factor, RowNumbers<T>& numbers, int lane) const {
    if (kOrder > 0 && Counts::kIsLoss) numbers.upstreams[lane] = tensors_.upstream_of_loss(row, factor);
    if (!Counts::kHasLabel) return;
    numbers.labels[lane] =
        static_cast<hwy::MakeSigned<T>>(tensors_.is_live(row) ? tensors_.labels[row] : kIgnoredLabel);
    numbers.label_weights[lane] = tensors_.is_live(row) ? tensors_.label_weight(row) : 0;
  }

  HWY_INLINE double run_row(int64_t row, Arrays arrays, int worker, double factor) const {
    const int64_t start = tensors_.start_of(row);
    const auto is_in_place = [&](Floats<T> tensor) { return tensor && tensor.is_native() && tensors_.inner == 1; };
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index) && is_in_place(tensors_.outputs[index]))
        arrays.to[index] = tensors_.outputs[index].native() + start;
    }

    T loss = 0;
    if (tensors_.is_live(row)) {
      for (int index = 0; index < Arrays::kReads; ++index) {
        if (!reads(index) || !source(index)) continue;
        if (is_in_place(source(index))) {
          arrays.from[index] = source(index).native() + start;
        } else {
          stage_row(source(index), start, tensors_.size, tensors_.inner, staged_read(index, worker));
        }
      }
      if (is_in_place(source(0))) arrays.next_row = tensors_.size;
      RowNumbers<T> numbers;
      numbers.labels[0] = 0;
      numbers.label_weights[0] = numbers.upstreams[0] = 0;
      set_numbers(row, factor, numbers, 0);
      loss = hn::GetLane(run_passes<true>(arrays, numbers));
    } else {
      for (T* const to : arrays.to) std::fill_n(to, to ? tensors_.size : 0, T{0});
    }

    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index) && tensors_.outputs[index] && !is_in_place(tensors_.outputs[index]))
        unstage_row(arrays.to[index], tensors_.outputs[index], start, tensors_.size, tensors_.inner);
    }
    if (tensors_.reduction == Reduction::none && losses()) losses()[row] = loss;
    return loss;
  }

  double run_band(const Band& band, const Arrays& staged, int worker, double factor) const {
    T* const scratch = tensors_.inner == 1 ? scratch_ + worker * staged_size_ : nullptr;
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (reads(index)) stage_band(source(index), band, staged_read(index, worker), scratch);
    }
    double sum = 0;
    for (int64_t done = 0; done < band.rows; done += kLanes<T>) {
      const int64_t count = lesser<int64_t>(kLanes<T>, band.rows - done);
      Arrays arrays = staged;
      for (const T*& from : arrays.from) from += from ? done : 0;
      for (T*& to : arrays.to) to += to ? done : 0;
      RowNumbers<T> numbers{};
      for (int lane = 0; lane < count; ++lane) set_numbers(band.first_row + done + lane, factor, numbers, lane);
      const Vec<T> found = run_passes<false>(arrays, numbers);
      if (!losses()) continue;
      if (tensors_.reduction == Reduction::none) store_up_to(found, count, losses() + band.first_row + done);
      sum += sum_of(hn::IfThenElseZero(hn::FirstN(kTag<T>, count), found));
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index) && tensors_.outputs[index])
        unstage_band(staged.to[index], band, tensors_.outputs[index], scratch);
    }
    return sum;
  }

  template <bool kAcrossLanes>
  HWY_INLINE Vec<T> run_passes(const Arrays& arrays, const RowNumbers<T>& numbers) const {
    return reads_class_inputs() ? run_passes<kAcrossLanes, true>(arrays, numbers, tensors_.wants_gradients)
                                : run_passes<kAcrossLanes, !kSpecialises>(arrays, numbers, tensors_.wants_gradients);
  }

  template <bool kAcrossLanes, bool kHasClassInputs>
  [[gnu::flatten, gnu::noinline]] static Vec<T> run_passes(const Arrays& arrays, const RowNumbers<T>& numbers,
                                                           bool wants_gradients) {
    using Sweep = RowSweep<Formula, T, kOrder, kAcrossLanes, kHasClassInputs>;
    const Sweep sweep(arrays, numbers);
    return sweep.if_live(RowPasses<Formula, T, kOrder, Sweep>(sweep).run(wants_gradients)).raw;
  }

  const Call& call_;
  RowTensors<Formula, T> tensors_;
  int64_t width_;
  int64_t rows_in_task_;
  int64_t tasks_;
  int64_t staged_size_;
  double* task_sums_;
  T* classes_;
  T* staged_reads_[Arrays::kReads]{};
  T* staged_writes_[Arrays::kWrites]{};
  T* scratch_;
};

}  // namespace detail
OPDOCK_SDK_END
