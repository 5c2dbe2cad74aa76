// A row op on a CPU: how its rows are shared among threads, and how they meet the lanes.
#pragma once

#include <opdock/sdk/cpu/row_groups.h>
#include <opdock/sdk/cpu/row_staging.h>
#include <opdock/sdk/row_tensors.h>

#include <numeric>
#include <optional>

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
        staged_size_(round_up(tensors_.size * width_, OPDOCK_WORKSPACE_ALIGNMENT)),
        task_sums_(arena.take<double>(tasks_)) {
    classes_ = arena.take<T>(reads_class_inputs() ? Counts::kClassInputs : 0, tensors_.size);
    const int workers = tasks_ > 1 ? call.thread_count() : static_cast<int>(tasks_);
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (reads(index)) staged_reads_[index] = arena.take<T>(workers, staged_size_);
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index)) staged_writes_[index] = arena.take<T>(workers, staged_size_);
    }
    scratch_ = arena.take<T>(workers, width_ > 1 ? staged_size_ : 0);
    numbers_ = arena.take<RowNumbers<T>>(workers, kMostGroups);
    plan_fetches();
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
  static constexpr int64_t kLongestInLane = 16 * kLanes<T>;
  static constexpr int64_t kElementsInBand = 1024;         // the staged arrays stay in L1
  static constexpr int64_t kElementsInStridedBand = 2048;  // each of its runs fills several lines of the cache
  static constexpr int64_t kMostGroups = 64;
  static constexpr int64_t kBytes = sizeof(T);
  // Each variant of the passes takes seconds to compile, so the rarer calls share the general ones.
  static constexpr bool kHasBands = kOrder < 2;
  static constexpr bool kHasQuick = kOrder < 2 && std::is_same_v<T, float>;
  static constexpr bool kHasGeneral = !kHasQuick || kOrder > 0 || Counts::kClassInputs > 0;

  /// How many rows are staged together, one to a lane. It is 1 if each row lies across the lanes.
  int64_t band_width() const {
    const bool is_strided = tensors_.inner >= greater(kLanes<T> / 2, 2);
    if (!kHasBands || (tensors_.size > kLongestInLane && !is_strided)) return 1;
    const int64_t fitting =
        (is_strided ? kElementsInStridedBand : kElementsInBand) / greater<int64_t>(tensors_.size, 1);
    return round_up(std::clamp<int64_t>(lesser(fitting, tensors_.rows), 1, kMostGroups * kLanes<T>), kLanes<T>);
  }

  bool reads_class_inputs() const { return tensors_.has_class_inputs || !kHasQuick || kOrder > 0; }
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

  void plan_fetches() {
    const T* arrays[Arrays::kReads + Arrays::kWrites];
    Fetch* turns[Arrays::kReads + kRowSteps<Formula> + Arrays::kWrites];
    size_t array_count = 0;
    size_t turn_count = 0;
    const auto add = [&](Floats<T> tensor, Fetch& of_moving) {
      of_moving = Fetch::idle(this);
      if (tensor && tensor.is_native() && (width_ > 1 || tensors_.inner == 1)) arrays[array_count++] = tensor.native();
      if (tensor && width_ > 1 && tensors_.inner == 1) turns[turn_count++] = &of_moving;
    };
    for (int index = 0; index < Arrays::kReads; ++index)
      add(reads(index) ? source(index) : Floats<T>(), read_fetches_[index]);
    for (int step = 0; step < kRowSteps<Formula>; ++step) {
      step_fetches_[step] = Fetch::idle(this);
      if (visits_elements<Formula>(step, tensors_.wants_gradients)) turns[turn_count++] = &step_fetches_[step];
    }
    for (int index = 0; index < Arrays::kWrites; ++index)
      add(writes(index) ? tensors_.outputs[index] : Floats<T>(), write_fetches_[index]);
    share_fetches<T>({arrays, array_count}, {turns, turn_count}, width_, tensors_.size, tensors_.inner);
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
                  .fetches = step_fetches_,
                  .coming = 0};
    for (int index = 0; reads_class_inputs() && index < Counts::kClassInputs; ++index)
      staged.class_inputs[index] = classes_ + index * tensors_.size;
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (!reads(index)) continue;
      staged.from[index] = staged_read(index, worker);
      if (!source(index)) std::fill_n(staged_read(index, worker), staged_size_, T{0});
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (is_written(index)) staged.to[index] = staged_writes_[index] + worker * staged_size_;
    }

    double sum = 0;
    for (int64_t row = first, count = 0; row < end; row += count) {
      count = lesser(width_ > 1 ? width_ : tensors_.inner == 1 && is_all_native() ? kMostGroups : 1, end - row);
      if constexpr (kHasBands) {
        if (width_ > 1) sum += run_band({row, count, tensors_.size, tensors_.inner}, staged, worker, factor);
      }
      if (width_ == 1) sum += run_long_rows(row, count, staged, worker, factor);
    }
    return sum;
  }

  T* staged_read(int index, int worker) const { return staged_reads_[index] + worker * staged_size_; }

  /// Whether every array can be used where it lies, so that one row follows another in each.
  bool is_all_native() const {
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (reads(index) && !is_in_place(source(index))) return false;
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (is_written(index) && !is_in_place(tensors_.outputs[index])) return false;
    }
    return true;
  }
  bool is_in_place(Floats<T> tensor) const { return tensor && tensor.is_native() && tensors_.inner == 1; }
  /// The first is written even if it is unwanted, because it also holds the kept exponentials.
  bool is_written(int index) const { return writes(index) && (index == 0 || !writes(0) || tensors_.outputs[index]); }

  /// Row `first` + r gets lane r % kInGroup of numbers[r / kInGroup].
  template <int kInGroup>
  HWY_INLINE void set_numbers(int64_t first, int64_t count, double factor, RowNumbers<T>* numbers) const {
    if (!Counts::kIsLoss && !Counts::kHasLabel) return;
    const RowTensors<Formula, T> tensors = tensors_;  // A copy, which the stores below cannot alias.
    numbers[(count - 1) / kInGroup] = {};
    for (uint64_t done = 0; done < static_cast<uint64_t>(count); ++done) {
      RowNumbers<T>& group = numbers[done / kInGroup];
      const uint64_t lane = done % kInGroup;
      const int64_t row = first + static_cast<int64_t>(done);
      if (kOrder > 0 && Counts::kIsLoss) group.upstreams[lane] = tensors.upstream_of_loss(row, factor);
      if (!Counts::kHasLabel) continue;
      const bool is_live = tensors.is_live(row);
      group.labels[lane] = static_cast<hwy::MakeSigned<T>>(is_live ? tensors.labels[row] : kIgnoredLabel);
      group.label_weights[lane] = is_live ? tensors.label_weight(row) : 0;
    }
  }

  /// There may be several only if is_all_native().
  double run_long_rows(int64_t first, int64_t count, Arrays arrays, int worker, double factor) const {
    const int64_t start = tensors_.start_of(first);
    arrays.coming = (start + greater<int64_t>(tensors_.size, kElementsInBand)) * kBytes;
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (!reads(index) || !source(index)) continue;
      if (is_in_place(source(index))) {
        arrays.from[index] = source(index).native() + start;
      } else {
        stage_row(source(index), start, tensors_.size, tensors_.inner, staged_read(index, worker));
      }
    }
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index) && is_in_place(tensors_.outputs[index]))
        arrays.to[index] = tensors_.outputs[index].native() + start;
    }
    const double sum = run_passes<true>(arrays, first, count, worker, factor);
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (writes(index) && tensors_.outputs[index] && !is_in_place(tensors_.outputs[index]))
        unstage_row(arrays.to[index], tensors_.outputs[index], start, tensors_.size, tensors_.inner);
    }
    return sum;
  }

  double run_band(const Band& band, Arrays staged, int worker, double factor) const {
    T* const scratch = scratch_ + worker * staged_size_;
    staged.coming = tensors_.start_of(band.first_row + band.rows) * kBytes;
    for (int index = 0; index < Arrays::kReads; ++index) {
      if (!reads(index)) continue;
      stage_band(source(index), band, staged_read(index, worker), scratch,
                 read_fetches_[index].moved_by(staged.coming));
    }
    const double sum = run_passes<false>(staged, band.first_row, band.rows, worker, factor);
    for (int index = 0; index < Arrays::kWrites; ++index) {
      if (!writes(index) || !tensors_.outputs[index]) continue;
      unstage_band(staged.to[index], band, tensors_.outputs[index], scratch,
                   write_fetches_[index].moved_by(staged.coming));
    }
    return sum;
  }

  template <bool kAcrossLanes>
  HWY_INLINE double run_passes(const Arrays& arrays, int64_t first, int64_t rows, int worker, double factor) const {
    RowNumbers<T>* const numbers = numbers_ + worker * kMostGroups;
    set_numbers<(kAcrossLanes ? 1 : kLanes<T>)>(first, rows, factor, numbers);
    T* const kept_losses = tensors_.reduction == Reduction::none && losses() ? losses() + first : nullptr;
    std::optional<double> sum;
    if constexpr (kHasQuick) {
      if (!tensors_.has_class_inputs)
        sum = RowGroups<Formula, T, kOrder, kAcrossLanes, true>::run(arrays, numbers, rows, tensors_.wants_gradients,
                                                                     kept_losses);
    }
    if constexpr (kHasGeneral) {
      if (!sum)
        sum = RowGroups<Formula, T, kOrder, kAcrossLanes, false>::run(arrays, numbers, rows, tensors_.wants_gradients,
                                                                      kept_losses);
    }
    return sum.value_or(0);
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
  RowNumbers<T>* numbers_;
  Fetch read_fetches_[Arrays::kReads];
  Fetch step_fetches_[kRowSteps<Formula>];
  Fetch write_fetches_[Arrays::kWrites];
};

}  // namespace detail
OPDOCK_SDK_END
