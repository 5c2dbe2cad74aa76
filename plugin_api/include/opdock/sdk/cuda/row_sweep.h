// A GPU's way through a row, for row_passes.h. A team is one thread, part of a warp, a warp or a block.
#pragma once

#include <opdock/sdk/cuda/team.h>
#include <opdock/sdk/row_passes.h>
#include <opdock/sdk/row_tensors.h>

OPDOCK_SDK_BEGIN
namespace detail {

inline constexpr int kRowBlockThreads = 256;

struct RowTeam {
  int size;

  static RowTeam for_rows(int64_t rows, int64_t elements, int64_t inner) {
    constexpr int64_t kRowsToFillGpu = 16384;
    constexpr int64_t kMostForWarp = 2048;  // past 64 elements a thread, a block's barriers cost less than the wait
    constexpr int64_t kElementsInThread = 4;
    // Neighbouring threads should read neighbouring memory, which for a strided row is the next row's.
    if (inner >= kWarpSize / 4 && rows >= kRowsToFillGpu) return {1};
    if (elements > kMostForWarp) return {kRowBlockThreads};
    return {LaneGroup::for_items(ceil_div(elements, kElementsInThread)).size};
  }
  Grid grid(int64_t rows) const { return {ceil_div(rows, kRowBlockThreads / size), kRowBlockThreads}; }

  OPDOCK_KERNEL_INLINE int rank() const { return LaneGroup{size}.rank(); }
  OPDOCK_KERNEL_INLINE int64_t index() const { return LaneGroup{size}.index(); }
  template <class T, class Combine>
  OPDOCK_KERNEL_INLINE T reduce(T value, Combine combine) const {
    return size > kWarpSize ? Block::reduce(value, combine) : LaneGroup{size}.reduce(value, combine);
  }
};

template <class Formula, class T, int kOrder>
class RowSweep {
  using R = Real<T>;
  using Counts = RowCounts<Formula>;

 public:
  static constexpr bool kKeeps = false;  // an exponential costs less than a trip to memory
  static constexpr Care kCare = Care::careful;

  /// A team with no row to work on sees no elements, but still takes part in each reduction.
  OPDOCK_KERNEL_INLINE RowSweep(const RowTensors<Formula, T>& tensors, RowTeam team, double factor)
      : tensors_(tensors), team_(team) {
    const int64_t row = team.index();
    if (row >= tensors.rows) return;
    start_ = tensors.start_of(row);
    if (!tensors.is_live(row) || tensors.has_bad_label(row)) {
      is_skipped_ = true;
      if_skipped_ = tensors.is_live(row) ? kNaN<T> : 0;
      return;
    }
    elements_ = static_cast<int>(tensors.size);
    if (kOrder > 0 && Counts::kIsLoss) upstream_ = tensors.upstream_of_loss(row, factor);
    if constexpr (Counts::kHasLabel) {
      label_ = static_cast<int>(tensors.labels[row]);
      label_weight_ = tensors.label_weight(row);
    }
  }

  OPDOCK_KERNEL_INLINE R attribute(int index) const { return R::of(tensors_.attributes[index]); }
  OPDOCK_KERNEL_INLINE R size() const { return R::of(static_cast<T>(tensors_.size)); }
  OPDOCK_KERNEL_INLINE R label_weight() const { return R::of(label_weight_); }
  OPDOCK_KERNEL_INLINE R upstream() const { return R::of(upstream_); }

  template <class Visit>
  OPDOCK_KERNEL_INLINE void for_each(const Visit& visit) const {
    for (int64_t first = team_.rank(); first < elements_; first += kAtOnce * team_.size) visit_some(first, visit);
  }

  template <uint32_t kSums, uint32_t kPeaks, int kCount, class Visit>
  OPDOCK_KERNEL_INLINE void fold(Reals<T, kCount>& totals, const Visit& visit) const {
    using Totals = Reals<T, kCount>;
    unrolled<kCount>([&](int part) { totals.of[part].raw = (kPeaks >> part & 1) != 0 ? -kInfinity<T> : 0; });
    for (int64_t first = team_.rank(); first < elements_; first += kAtOnce * team_.size) {
      Totals sums;  // sums of sums keep the rounding of a long row small
      visit_some(first, [&](const Element& element) {
        const Totals terms = visit(element);
        unrolled<kCount>([&](int part) {
          if ((kPeaks >> part & 1) != 0) totals.of[part].raw = Largest()(totals.of[part].raw, terms.of[part].raw);
          if ((kSums >> part & 1) != 0) sums.of[part].raw += terms.of[part].raw;
        });
      });
      unrolled<kCount>([&](int part) {
        if ((kSums >> part & 1) != 0) totals.of[part].raw += sums.of[part].raw;
      });
    }
    unrolled<kCount>([&](int part) {
      if ((kPeaks >> part & 1) != 0) totals.of[part].raw = team_.reduce(totals.of[part].raw, Largest());
      if ((kSums >> part & 1) != 0) totals.of[part].raw = team_.reduce(totals.of[part].raw, Add());
    });
  }

  /// Fills the outputs of a row that was skipped, and returns the row's loss.
  OPDOCK_KERNEL_INLINE T finish(T loss) const {
    if (!is_skipped_) return loss;
    for (int64_t at = team_.rank(); at < tensors_.size; at += team_.size) {
      unrolled<Counts::kInputs + (Counts::kIsLoss ? 0 : 1)>([&](int index) { write(index, at, if_skipped_); });
    }
    return if_skipped_;
  }

 private:
  static constexpr int kReads = Counts::kInputs * (kOrder > 1 ? 2 : 1) + (kOrder > 0 && !Counts::kIsLoss ? 1 : 0);
  /// A thread waits for all of its loads at the first use of one, so it makes about eight before it uses any.
  static constexpr int kAtOnce = kOrder > 1 || sizeof(T) > sizeof(float) ? 1 : greater(8 / kReads, 1);

  struct Element {
    static constexpr bool kMayBeLabel = true;
    const RowSweep& sweep;
    int at;
    T read[kReads];

    OPDOCK_KERNEL_INLINE R input(int index) const { return R::of(read[index]); }
    OPDOCK_KERNEL_INLINE R direction(int index) const { return R::of(read[Counts::kInputs + index]); }
    OPDOCK_KERNEL_INLINE R upstream() const { return R::of(read[kReads - 1]); }
    OPDOCK_KERNEL_INLINE R class_input(int index, double if_absent) const {
      const Floats<T>& shared = sweep.tensors_.class_inputs[index];
      return shared ? R::of(shared[at]) : R(if_absent);
    }
    OPDOCK_KERNEL_INLINE bool is_label() const { return at == sweep.label_; }
    OPDOCK_KERNEL_INLINE void write(int index, R value) const { sweep.write(index, at, value.raw); }
    OPDOCK_KERNEL_INLINE void fetch_coming(int /*pass*/) const {}
  };

  OPDOCK_KERNEL_INLINE void write(int index, int64_t at, T value) const {
    if (tensors_.outputs[index]) tensors_.outputs[index].set(start_ + at * tensors_.inner, value);
  }

  OPDOCK_KERNEL_INLINE Floats<T> source(int index) const {
    if (index < Counts::kInputs) return tensors_.inputs[index];
    return kOrder > 1 && index < 2 * Counts::kInputs ? tensors_.directions[index - Counts::kInputs] : tensors_.upstream;
  }

  /// Elements past the row's end are 0.
  OPDOCK_KERNEL_INLINE void load_some(Floats<T> from, int64_t first, T (&loaded)[kAtOnce]) const {
    const int64_t place = start_ + first * tensors_.inner;
    const int64_t step = team_.size * tensors_.inner;
    const int left = kOrder > 1 && !from ? 0 : elements_ - static_cast<int>(first);
    if (from.is_native()) {
      unrolled<kAtOnce>([&](int at) { loaded[at] = at * team_.size < left ? from.native()[place + at * step] : 0; });
      return;
    }
    uint16_t halves[kAtOnce];
    unrolled<kAtOnce>([&](int at) { halves[at] = at * team_.size < left ? from.halves()[place + at * step] : 0; });
    unrolled<kAtOnce>([&](int at) { loaded[at] = from.widened(halves[at]); });
  }

  template <class Visit>
  OPDOCK_KERNEL_INLINE void visit_some(int64_t first, const Visit& visit) const {
    T loaded[kReads][kAtOnce];
    unrolled<kReads>([&](int index) { load_some(source(index), first, loaded[index]); });
    OPDOCK_UNROLL
    for (int at = 0; at < kAtOnce; ++at) {
      if (at * team_.size >= elements_ - static_cast<int>(first)) break;
      Element element{*this, static_cast<int>(first) + at * team_.size, {}};
      unrolled<kReads>([&](int index) { element.read[index] = loaded[index][at]; });
      visit(element);
    }
  }

  const RowTensors<Formula, T>& tensors_;
  RowTeam team_;
  int64_t start_ = 0;
  int elements_ = 0;
  int label_ = 0;
  T label_weight_ = 0;
  T upstream_ = 0;
  bool is_skipped_ = false;
  T if_skipped_ = 0;
};

}  // namespace detail
OPDOCK_SDK_END
