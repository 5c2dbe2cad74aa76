// Viterbi, with tags in the lanes.
#pragma once

#include <bit>

#include "cpu/rows_product.h"
#include "cpu/viterbi_model.h"

OPDOCK_KERNELS_BEGIN

/// One sequence's scores. It is also the Lattice of next_best.h.
template <class T>
class RowsLattice {
 public:
  struct Scratch {
    Scratch(int tags, int64_t steps, Arena& arena)
        : best(arena.take<T>(steps, round_up(tags, kLanes<T>))),
          arriving(arena.take<T>(steps, round_up(tags, kLanes<T>))),
          shifts(arena.take<T>(steps)) {}

    T* best;
    T* arriving;  ///< Before the step's emission and shift.
    T* shifts;    ///< NaN if a score was.
  };

  const int64_t* rows = nullptr;  ///< Of Emission, by step. Only next_best.h needs them.

  RowsLattice() = default;
  /// Its steps begin at that row of the scratch.
  RowsLattice(const ViterbiModel<T>& model, const T* emission, int64_t steps, const Scratch& scratch, int64_t first)
      : model_(&model),
        emission_(emission),
        steps_(steps),
        best_(scratch.best + first * model.padded_tags),
        arriving_(scratch.arriving + first * model.padded_tags),
        shifts_(scratch.shifts + first) {}

  /// They come longest first, and go in step, so that each step is one matrix product.
  HWY_NOINLINE static void forward(std::span<const RowsLattice> lattices) {
    const ViterbiModel<T>& model = *lattices[0].model_;
    if (const int vectors = model.padded_tags / kL; is_narrow(vectors, lattices.size())) {
      for (const RowsLattice& lattice : lattices)
        with_size<kMostVectorsAlone>(vectors, [&](auto size) { lattice.template forward_narrow<size()>(); });
      return;
    }
    const T* before[kMostGroupSize];
    T* now[kMostGroupSize];
    for (int64_t step = 0, running = std::ssize(lattices); running > 0; ++step) {
      for (int at = 0; at < running; ++at) now[at] = lattices[at].arriving_ + step * model.padded_tags;
      if (step > 0) multiply_rows<MaxPlus<T>>(before, static_cast<int>(running), model.moves, model.tags, step, now);
      for (int at = 0; at < running; ++at) {
        lattices[at].arrive(step, step == 0 ? model.start : now[at]);
        before[at] = lattices[at].best(step);
      }
      while (running > 0 && lattices[running - 1].steps_ == step + 1) --running;
    }
  }

  BestEnding ending(const Decoding<T>& decoding) const {
    const bool has_nan = steps_ > 1 && model_->moves_make_nan;
    return best_ending(decoding, best(steps_ - 1), has_nan ? kNaN<double> : sum_of_shifts(shifts_, steps_, 1));
  }

  HWY_NOINLINE void trace_back(int last_tag, int64_t* path) const {
    const RowsLattice lattice = *this;
    const ViterbiModel<T> model = *model_;
    const auto follow = [&](int row_size) OPDOCK_INLINE_LAMBDA {
      int64_t tag = path[lattice.steps_ - 1] = last_tag;
      for (int64_t step = lattice.steps_ - 1; step > 0; --step)
        path[step - 1] = tag = lattice.source_of(model, row_size, step, tag);
    };
    if (model.padded_tags > kMostNarrowVectors * kL) return follow(model.padded_tags);
    with_size<kMostNarrowVectors>(model.padded_tags / kL,
                                  [&](auto vectors) OPDOCK_INLINE_LAMBDA { follow(vectors() * kL); });
  }

  int back(int64_t step, int tag) const { return static_cast<int>(source_of(*model_, model_->padded_tags, step, tag)); }
  int64_t steps() const { return steps_; }
  int64_t row(int64_t step) const { return rows[step]; }
  T* best(int64_t step) const { return best_ + step * model_->padded_tags; }
  T move(int from, int to) const { return model_->moves_into(to)[from]; }

  HWY_INLINE bool may_turn(const T* scores, int to, double least) const {
    const V bar = splat(static_cast<T>(least - 1e-6 * (1 + std::abs(least))));  // below any rounding
    size_t reaching = 0;
    for (int at = 0; at < model_->padded_tags; at += kL)
      reaching += hn::CountTrue(kTag<T>, load(scores + at) + load(model_->moves_into(to) + at) >= bar);
    return reaching > 1;
  }

 private:
  using V = Vec<T>;
  using Mask = hn::Mask<hn::ScalableTag<T>>;
  static constexpr int kL = kLanes<T>;

  // The lowest tag from which a best path comes to this one. The sequence must have a path.
  HWY_INLINE int64_t source_of(const ViterbiModel<T>& model, int row_size, int64_t step, int64_t tag) const {
    const T* const before = best_ + (step - 1) * row_size;
    const T* const moves = model.reversed_moves.data + tag * row_size;
    const V arriving = splat(arriving_[step * row_size + tag]);
    for (int first = 0;; first += 64) {
      const int count = lesser(64, row_size - first);
      uint64_t winners = 0;
      HWY_UNROLL(2)
      for (int at = 0; at < count; at += kL)
        winners |= bits_of<T>(load(before + first + at) + load(moves + first + at) == arriving) << at;
      if (first + count == row_size || winners != 0) return first + std::countr_zero(winners);
    }
  }

  HWY_INLINE V state_at(int64_t step, int at, V arriving, Mask& has_nan) const {
    const int tags = model_->tags;
    const V scores = load_up_to(emission_ + step * tags + at, (steps_ - step) * tags - at, T{0});
    const V state = arriving + hn::IfThenElseZero(hn::FirstN(kTag<T>, lesser(tags - at, kL)), scores);
    has_nan = hn::Or(has_nan, hn::Not(state == state));
    return state;
  }

  HWY_INLINE void arrive(int64_t step, const T* arriving) const {
    T* const states = best(step);
    Mask has_nan = hn::FirstN(kTag<T>, 0);
    V peak = splat(-kInfinity<T>);
    for (int at = 0; at < model_->padded_tags; at += kL) {
      const V state = state_at(step, at, load(arriving + at), has_nan);
      peak = hn::Max(peak, state);
      store(state, states + at);
    }
    const V shift = shift_for<T>(hn::MaxOfLanes(kTag<T>, peak));
    for (int at = 0; at < model_->padded_tags; at += kL) store(load(states + at) - shift, states + at);
    shifts_[step] = hn::AllFalse(kTag<T>, has_nan) ? hn::GetLane(shift) : kNaN<T>;
  }

  // Each step waits for the one before. So the states are broadcast while their maximum is still being found.
  template <int kVectors>
  HWY_NOINLINE void forward_narrow() const {
    const RowsLattice lattice = *this;
    const Panels<T> moves = model_->moves;
    const int tags = lesser(model_->tags, kVectors * kL);
    HWY_ALIGN T unshifted[kVectors * kL];
    V states[kVectors];
    HWY_UNROLL(5)
    for (int vector = 0; vector < kVectors; ++vector) states[vector] = load(model_->start + vector * kL);
    Mask has_nan = hn::FirstN(kTag<T>, 0);
    for (int64_t step = 0;;) {
      V peak = splat(-kInfinity<T>);
      HWY_UNROLL(5)
      for (int vector = 0; vector < kVectors; ++vector) {
        states[vector] = lattice.state_at(step, vector * kL, states[vector], has_nan);
        store(states[vector], unshifted + vector * kL);
        peak = vector == 0 ? states[vector] : hn::Max(peak, states[vector]);
      }
      const V shift = shift_for<T>(hn::MaxOfLanes(kTag<T>, peak));
      HWY_UNROLL(5)
      for (int vector = 0; vector < kVectors; ++vector)
        store(states[vector] - shift, lattice.best_ + (step * kVectors + vector) * kL);
      lattice.shifts_[step] = hn::GetLane(shift);
      if (++step == lattice.steps_) break;
      multiply_tile<MaxPlus<T>, 1, kVectors>(
          [&](int /*row*/, int64_t from) OPDOCK_INLINE_LAMBDA { return splat(unshifted[from]) - shift; }, moves, tags,
          [&](int /*row*/, int vector, V arriving) OPDOCK_INLINE_LAMBDA {
            store(states[vector] = arriving, lattice.arriving_ + (step * kVectors + vector) * kL);
          });
    }
    if (!hn::AllFalse(kTag<T>, has_nan)) shifts_[0] = kNaN<T>;
  }

  const ViterbiModel<T>* model_ = nullptr;
  const T* emission_ = nullptr;
  int64_t steps_ = 0;
  T* best_ = nullptr;
  T* arriving_ = nullptr;
  T* shifts_ = nullptr;
};

OPDOCK_KERNELS_END
