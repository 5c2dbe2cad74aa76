// A GPU's way through a row, for row_passes.h.
#pragma once

#include <opdock/sdk/cuda/row_team.h>
#include <opdock/sdk/row_passes.h>
#include <opdock/sdk/row_tensors.h>

OPDOCK_SDK_BEGIN
namespace detail {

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
    if (!tensors.is_live(row) || tensors.has_bad_label(row)) return;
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
    for (Slots slots(team_, elements_); slots.holds(0); slots.advance()) {
      Written written{};
      visit_some(slots, written, visit);
      unrolled<kWrites>([&](int index) {
        const Floats<T> output = tensors_.outputs[kFirstWrite + index];
        if (output) slots.store(written[index], output, start_, tensors_.inner);
      });
    }
  }

  template <uint32_t kSums, uint32_t kPeaks, int kCount, class Visit>
  OPDOCK_KERNEL_INLINE void fold(Reals<T, kCount>& totals, const Visit& visit) const {
    using Totals = Reals<T, kCount>;
    unrolled<kCount>([&](int part) { totals.of[part].raw = (kPeaks >> part & 1) != 0 ? -kInfinity<T> : 0; });
    for (Slots slots(team_, elements_); slots.holds(0); slots.advance()) {
      Totals sums;  // sums of sums keep the rounding of a long row small
      Written none;
      visit_some(slots, none, [&](const Element& element) {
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
    const int64_t row = team_.index();
    if (elements_ > 0 || row >= tensors_.rows) return loss;
    const T filling = tensors_.is_live(row) ? kNaN<T> : 0;
    for (int64_t at = team_.rank(); at < tensors_.size; at += team_.size) {
      unrolled<kWrites>([&](int index) {
        const Floats<T> output = tensors_.outputs[kFirstWrite + index];
        if (output) output.set(start_ + at * tensors_.inner, filling);
      });
    }
    return filling;
  }

 private:
  static constexpr int kReads = Counts::kInputs * (kOrder > 1 ? 2 : 1) + (kOrder > 0 && !Counts::kIsLoss ? 1 : 0);
  /// Among the outputs: the gradients, the result, or both.
  static constexpr int kFirstWrite = kOrder > 0 ? 0 : Counts::kInputs;
  static constexpr int kWrites = (kOrder > 0 ? Counts::kInputs : 0) + (kOrder == 1 || Counts::kIsLoss ? 0 : 1);
  /// About eight loads are under way at once, where there are registers for them.
  static constexpr int kSlots = kOrder > 1 || sizeof(T) > sizeof(float) ? 1 : greater(8 / kReads, 1);
  using Slots = RowSlots<kSlots>;
  using Written = T[greater(kWrites, 1)][kSlots];

  struct Loaded {
    T reads[kReads][kSlots];
    T class_inputs[greater(Counts::kClassInputs, 1)][kSlots];
  };

  struct Element {
    static constexpr bool kMayBeLabel = true;
    const RowTensors<Formula, T>& tensors;
    const Loaded& loaded;
    Written& written;
    int slot;
    bool at_label;

    OPDOCK_KERNEL_INLINE R input(int index) const { return R::of(loaded.reads[index][slot]); }
    OPDOCK_KERNEL_INLINE R direction(int index) const { return input(Counts::kInputs + index); }
    OPDOCK_KERNEL_INLINE R upstream() const { return input(kReads - 1); }
    OPDOCK_KERNEL_INLINE R class_input(int index, double if_absent) const {
      return tensors.class_inputs[index] ? R::of(loaded.class_inputs[index][slot]) : R(if_absent);
    }
    OPDOCK_KERNEL_INLINE bool is_label() const { return at_label; }
    OPDOCK_KERNEL_INLINE void write(int index, R value) const { written[index - kFirstWrite][slot] = value.raw; }
  };

  OPDOCK_KERNEL_INLINE Floats<T> source(int index) const {
    if (index < Counts::kInputs) return tensors_.inputs[index];
    return kOrder > 1 && index < 2 * Counts::kInputs ? tensors_.directions[index - Counts::kInputs] : tensors_.upstream;
  }

  template <class Visit>
  OPDOCK_KERNEL_INLINE void visit_some(const Slots& slots, Written& written, const Visit& visit) const {
    Loaded loaded;
    unrolled<kReads>([&](int index) {
      for (T& value : loaded.reads[index]) value = 0;  // A direction may be absent.
      if (kOrder < 2 || source(index)) slots.load(source(index), start_, tensors_.inner, loaded.reads[index]);
    });
    unrolled<Counts::kClassInputs>([&](int index) {
      if (tensors_.class_inputs[index]) slots.load(tensors_.class_inputs[index], 0, 1, loaded.class_inputs[index]);
    });
    OPDOCK_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      if (!slots.holds(slot)) break;
      visit(Element{tensors_, loaded, written, slot, slots.is(slot, label_)});
    }
  }

  const RowTensors<Formula, T>& tensors_;
  RowTeam team_;
  int64_t start_ = 0;
  int elements_ = 0;
  int label_ = 0;
  T label_weight_ = 0;
  T upstream_ = 0;
};

}  // namespace detail
OPDOCK_SDK_END
