// The forward pass of decoding.h, with a thread for each tag; see columns.h.
//
// The scores are shared before their maximum is subtracted, and each thread finds that for itself. So a step has one
// barrier and no shuffle.
#pragma once

#include "cuda/columns.h"
#include "cuda/loads.h"
#include "cuda/viterbi_work.h"

OPDOCK_KERNELS_BEGIN

/// One thread's part of what a run of steps leads to.
template <class T>
struct Stretch {
  T arriving;         ///< At its tag, in the step after the run, before that step's emission.
  int origin;         ///< The tag at the run's first step on the best path to there, or to the sequence's last step.
  double subtracted;  ///< NaN if any score was.
};

template <class T, int kTags>
class RegisterViterbi {
 public:
  using Team = TeamFor<kTags>;

  /// Two of each, which take turns.
  struct alignas(16) Rows {
    T states[2][kTags];
    uint8_t origins[2][kTags];
  };

  OPDOCK_KERNEL_INLINE RegisterViterbi(const DeviceLattice<T>& lattice, Rows& shared)
      : lattice_(lattice), shared_(shared), tag_(Team::rank()), holds_tag_(tag_ < lattice.tags()) {
    const Floats<T> transition = lattice.work.decoding.transition;
    const int tags = lattice.tags();
    RawScore<T> moves[kTags];
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from) {
      if (holds_tag_ && from < tags) moves[from] = {transition, (kFirstMoveRow + from) * tags + tag_};
    }
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from) {
      column_[from] = holds_tag_ && from < tags ? moves[from].widened(transition) : -kInfinity<T>;
      moves_make_nan_ |= lattice.steps() > 1 && !(column_[from] < kInfinity<T>);
    }
  }

  /// What arrives at the sequence's first step. At any other, it is a guess.
  OPDOCK_KERNEL_INLINE T entry_at(int64_t step) const {
    return step == 0 && holds_tag_ ? lattice_.work.decoding.score(kStartRow, tag_) : 0;
  }

  /// With `keeps`, it stores these steps' scores, and the back-pointers of the step after each. The whole team calls
  /// it.
  OPDOCK_KERNEL_INLINE Stretch<T> sweep(RowSpan steps, T entry, bool keeps) const {
    const Decoding<T>& decoding = lattice_.work.decoding;
    const int tags = lattice_.tags();
    keeps &= holds_tag_;
    Stretch<T> stretch{holds_tag_ ? entry : -kInfinity<T>, tag_, 0};
    bool has_nan = moves_make_nan_;
    T best = 0;
    int64_t state_index = lattice_.first_state(steps.begin) + tag_;

    // A step's row is loaded a round before its emission, which is loaded a round before its use.
    int64_t rows[kAhead];
    RawScore<T> coming[kAhead];
    load_rows(steps.begin, rows);
    load_emissions(rows, coming);
    load_rows(steps.begin + kAhead, rows);
    for (int64_t first = steps.begin; first < steps.end; first += kAhead) {
      T emissions[kAhead];
      OPDOCK_UNROLL
      for (int slot = 0; slot < kAhead; ++slot) emissions[slot] = coming[slot].widened(decoding.emission);
      load_emissions(rows, coming);
      load_rows(first + 2 * kAhead, rows);
      const auto count = static_cast<int>(lesser<int64_t>(steps.end - first, kAhead));
      const auto moves = static_cast<int>(lesser<int64_t>(lattice_.steps() - 1 - first, kAhead));
      OPDOCK_UNROLL
      for (int slot = 0; slot < kAhead; ++slot) {
        if (slot >= count) break;
        const T state = stretch.arriving + emissions[slot];
        has_nan |= state != state;
        if (tag_ < kTags) {
          shared_.states[slot % 2][tag_] = state;
          shared_.origins[slot % 2][tag_] = static_cast<uint8_t>(stretch.origin);
        }
        Team::sync();

        const T shift = shift_among(shared_.states[slot % 2]);
        // This makes the compiler read the states again, rather than spill them.
        if constexpr (kTags > kWarpSize) Warp::sync();
        const Winner<T> winner = winner_among(shared_.states[slot % 2], shift);
        stretch.subtracted += shift;
        stretch.arriving = winner.score;
        best = state - shift;
        if (keeps && decoding.count > 1) lattice_.work.best[state_index] = best;
        state_index += tags;
        if (slot >= moves) break;
        stretch.origin = shared_.origins[slot % 2][winner.from];
        if (keeps) static_cast<uint8_t*>(lattice_.work.back.data)[state_index] = static_cast<uint8_t>(winner.from);
      }
    }
    if (keeps && steps.end == lattice_.steps()) lattice_.last_row()[tag_] = best;
    Team::sync();
    if (Team::sum(has_nan ? 1 : 0) > 0) stretch.subtracted = kNaN<double>;
    return stretch;
  }

 private:
  static_assert(kTags <= kMostTagsInAByte);
  /// A step takes twice as long as one of forward-backward, so half as many hide the memory's latency.
  static constexpr int kAhead = greater(kStepsAhead<kTags> / 2, 2);

  OPDOCK_KERNEL_INLINE void load_rows(int64_t first, int64_t (&rows)[kAhead]) const {
    OPDOCK_UNROLL
    for (int slot = 0; slot < kAhead; ++slot) rows[slot] = lattice_.row(lesser(first + slot, lattice_.steps() - 1));
  }

  OPDOCK_KERNEL_INLINE void load_emissions(const int64_t (&rows)[kAhead], RawScore<T> (&emissions)[kAhead]) const {
    OPDOCK_UNROLL
    for (int slot = 0; slot < kAhead; ++slot) {
      if (holds_tag_) emissions[slot] = {lattice_.work.decoding.emission, rows[slot] * lattice_.tags() + tag_};
    }
  }

  OPDOCK_KERNEL_INLINE static T shift_among(const T* states) {
    T peaks[kStrands];
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from)
      peaks[from % kStrands] = from < kStrands ? states[from] : std::fmax(peaks[from % kStrands], states[from]);
    return shift_for(std::fmax(std::fmax(peaks[0], peaks[1]), std::fmax(peaks[2], peaks[3])));
  }

  // Each strand takes neighbouring tags, so that a tie still goes to the lowest.
  OPDOCK_KERNEL_INLINE Winner<T> winner_among(const T* states, T shift) const {
    constexpr int kEach = kTags / kStrands;
    Winner<T> winners[kStrands];
    OPDOCK_UNROLL
    for (int from = 0; from < kTags; ++from) {
      const Winner<T> offer{states[from] - shift + column_[from], from};
      winners[from / kEach] = from % kEach == 0 ? offer : winners[from / kEach].against(offer);
    }
    return winners[0].against(winners[1]).against(winners[2].against(winners[3]));
  }

  const DeviceLattice<T>& lattice_;
  Rows& shared_;
  int tag_;
  bool holds_tag_;
  bool moves_make_nan_ = false;  // By a NaN, or by +inf, which makes one when it meets a forbidden state.
  T column_[kTags];
};

OPDOCK_KERNELS_END
