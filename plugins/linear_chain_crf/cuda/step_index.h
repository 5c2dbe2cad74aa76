// Checks a batch's layout and labels on the device, and numbers each sequence's live steps.
//
// A sequence has one position for each row that it owns: first its live steps in order, and then the rows left out.
// Later kernels work by position, so they see no holes.
#pragma once

#include <opdock/sdk/cuda/fault.h>
#include <opdock/sdk/cuda/team.h>

#include "layout.h"

OPDOCK_KERNELS_BEGIN

struct Position {
  int64_t row;
  int64_t sequence;
  int tag;  ///< Its label, or kUnknownTag.
};

struct IndexedSequence {
  int64_t first;  ///< Its first position.
  int64_t steps;  ///< 0 if it is bad.
  bool partial;
  bool bad;      ///< It has a bad label or length, so its results are NaN.
  bool gapless;  ///< No row is left out before its last step.
};

struct BatchSummary {
  unsigned long long steps;
  unsigned bad_offsets;  ///< Then no sequence has rows of its own, and every result is NaN.
};

inline constexpr int kSummaryThreads = 512;

struct StepIndex {
  BatchSummary* summary;
  IndexedSequence* sequences;
  Position* positions;

  StepIndex(const Layout& layout, Arena& arena)
      : summary(arena.take<BatchSummary>(1)),
        sequences(arena.take<IndexedSequence>(layout.sequences)),
        positions(arena.take<Position>(layout.rows)) {}

  OPDOCK_KERNEL_INLINE bool is_broken() const { return summary->bad_offsets != 0; }
  /// Past the sequence's steps, it gives each row that is left out.
  OPDOCK_KERNEL_INLINE int64_t row_of(const IndexedSequence& sequence, int64_t step) const {
    return sequence.gapless ? sequence.first + step : positions[sequence.first + step].row;
  }

  /// Checks the offsets. One whole block calls it, in a kernel before number_steps.
  OPDOCK_KERNEL_INLINE void begin_summary(const Layout& layout, opdock_fault* record) const {
    unsigned bad = 0;
    Fault fault;
    for (int64_t at = Block::rank(); layout.offsets && at <= layout.sequences && bad == 0; at += Block::size()) {
      if (!layout.offsets.check(at, fault)) bad = 1;
    }
    if (bad != 0) raise(record, fault);
    bad = Block::sum(bad);
    if (Block::rank() == 0) *summary = {0, bad};
  }
};

struct Votes {
  int before;  ///< Of the members with a lower rank.
  int all;
};

template <class Team>
OPDOCK_KERNEL_INLINE Votes count_votes(bool vote) {
  const unsigned lanes = __ballot_sync(kWholeWarp, vote);
  Votes votes{__popc(lanes & ((1U << Warp::rank()) - 1)), __popc(lanes)};
  if constexpr (std::is_same_v<Team, Block>) {
    __shared__ int of_warp[kWarpSize];
    if (Warp::rank() == 0) of_warp[Warp::index_in_block()] = votes.all;
    Block::sync();
    votes.all = 0;
    for (int warp = 0; warp < Block::size() / kWarpSize; ++warp) {
      if (warp == Warp::index_in_block()) votes.before += votes.all;
      votes.all += of_warp[warp];
    }
    Block::sync();
  }
  return votes;
}

inline constexpr int kMostNumberingThreads = 1024;

// A team for each sequence.
template <class Team>
__global__ void __launch_bounds__(kMostNumberingThreads, 1)
    number_steps(Layout layout, StepIndex index, opdock_fault* record) {
  const int64_t sequence = Team::index();
  if (sequence >= layout.sequences) return;
  if (index.is_broken()) {
    if (Team::rank() == 0) index.sequences[sequence] = {0, 0, false, true, true};
    return;
  }
  Fault fault;
  bool bad = !layout.check_length(sequence, fault);
  if (bad && Team::rank() == 0) raise(record, fault);
  const RowSpan owned = layout.owned(sequence);
  const int64_t end = bad ? owned.begin : layout.span(sequence).end;
  bool partial = false;
  bool gap = false;
  int64_t steps = 0;
  for (int64_t first = owned.begin; first < owned.end; first += Team::size()) {
    const int64_t row = first + Team::rank();
    const bool live = row < end && layout.is_live(row);
    const Votes living = count_votes<Team>(live);
    const int64_t live_before = steps + living.before;
    steps += living.all;
    int tag = kUnknownTag;
    if (live && !layout.check_label(row, fault)) {
      raise(record, fault);
      bad = true;
    } else if (live && layout.labelled) {
      tag = layout.known_tag(row);
      partial |= tag == kUnknownTag || layout.candidates != nullptr;
    }
    const int64_t left_out_before = row - owned.begin - live_before;
    gap |= live && left_out_before > 0;
    if (row < owned.end)
      index.positions[live ? owned.begin + live_before : owned.end - 1 - left_out_before] = {row, sequence, tag};
  }
  bad = count_votes<Team>(bad).all > 0;
  partial = count_votes<Team>(partial).all > 0;
  gap = count_votes<Team>(gap).all > 0;
  if (Team::rank() != 0) return;
  index.sequences[sequence] = {owned.begin, bad ? 0 : steps, partial, bad, !gap};
  atomicAdd(&index.summary->steps, static_cast<unsigned long long>(steps));
}

inline void launch_numbering(const Call& call, const Layout& layout, const StepIndex& index) {
  if (layout.rows < layout.sequences * kMostNumberingThreads) {
    launch<number_steps<Warp>>(call, warp_grid(layout.sequences), layout, index, call.fault());
  } else {
    launch<number_steps<Block>>(call, {layout.sequences, kMostNumberingThreads}, layout, index, call.fault());
  }
}

struct StepEnds {
  bool first = false;
  bool last = false;
};

/// Where a position stands in its sequence.
struct Step : StepEnds {
  Position position{};
  IndexedSequence sequence{};
  bool exists = false;  ///< False past the last position, and in a broken batch.
  bool live = false;

  OPDOCK_KERNEL_INLINE Step(const StepIndex& index, int64_t at, int64_t rows) {
    if (at >= rows || index.is_broken()) return;
    position = index.positions[at];
    sequence = index.sequences[position.sequence];
    exists = true;
    live = at < sequence.first + sequence.steps;
    first = live && at == sequence.first;
    last = live && at == sequence.first + sequence.steps - 1;
  }
};

OPDOCK_KERNELS_END
