// Short sequences of few tags are each solved by one block, from Emission to its gradient, in shared memory.
// That takes one launch, and reads and writes each row once.
#pragma once

#include "cuda/exponentials.h"
#include "cuda/guard.h"
#include "cuda/marginals.h"
#include "cuda/register_sweep.h"

OPDOCK_KERNELS_BEGIN

/// Where things lie in a block's shared memory, in bytes. The two sweeps' rows come first.
template <class T>
struct BlockLayout {
  int fallback_rows;
  int counts;
  int gold_moves;
  int trellis;
  int steps = 0;  ///< That the trellis holds. 0 if the batch is not for blocks.

  explicit BlockLayout(const Layout& layout)
      : fallback_rows(2 * kSweepSharedBytes<T, kWarpSize>),
        counts(fallback_rows + 2 * layout.tags * sizeof(double)),
        gold_moves(counts + (layout.tags + kFirstMoveRow) * layout.tags * sizeof(double)),
        trellis(static_cast<int>(round_up(gold_moves + layout.tags * layout.tags * sizeof(int), sizeof(double)))) {
    constexpr int64_t kWidest = 1 << 24;  // So that an int can count a sequence's elements.
    constexpr int64_t kRaggedRoom = 3;    // Few packed sequences are longer than this many times the usual.
    if (layout.tags > kWarpSize || layout.may_be_partial || layout.width > kWidest) return;
    const int64_t room = (kSharedBudget - trellis) / Trellis<T>::shared_bytes_a_step(layout.tags);
    const int64_t usual = layout.usual_steps();
    if (usual <= room && usual < kShortestInChunks)
      steps = static_cast<int>(lesser(lesser(room, layout.width), kRaggedRoom * (usual + 1)));
  }

  int64_t bytes(int tags) const { return trellis + steps * Trellis<T>::shared_bytes_a_step(tags); }
};

/// A thread's elements of a sequence, such that neighbouring threads have neighbouring ones. Moving on needs no
/// division.
struct Element {
  int step;
  int tag;

  OPDOCK_KERNEL_INLINE static Element number(int index, int tags) { return {index / tags, index % tags}; }
  OPDOCK_KERNEL_INLINE void advance(Element by, int tags) {
    const bool wraps = tag + by.tag >= tags;
    step += by.step + (wraps ? 1 : 0);
    tag += by.tag - (wraps ? tags : 0);
  }
};

/// One sequence. The whole block makes each call.
template <class T, int kTags>
class BlockSolver {
 public:
  /// `overflow` holds a sequence that is too long for shared memory.
  OPDOCK_KERNEL_INLINE BlockSolver(const Batch<T>& batch, const BlockLayout<T>& places, const Trellis<T>& overflow,
                                   int64_t index)
      : batch_(batch),
        places_(places),
        index_(index),
        sequence_(batch.index.sequences[index]),
        tags_(batch.request.layout.tags),
        steps_(static_cast<int>(sequence_.steps)),
        trellis_(steps_ <= places.steps ? Trellis<T>::in_shared_memory(tags_, places.steps, shared<T>(places.trellis))
                                        : overflow.from(sequence_.first)) {}

  OPDOCK_KERNEL_INLINE void run() const {
    Outcome outcome = Outcome::unsolved;
    double total = sequence_.bad ? kNaN<double> : 0;
    if (steps_ > 0) {
      load_scores();
      const auto [peaks, gold] = exponentiate();
      if (gold != -kInfinity<double>) {
        const Solution solution =
            guard_chain(batch_, kAllPaths, index_, trellis_, sweep(peaks), shared<double>(places_.fallback_rows),
                        batch_.slice_sums ? moves() : nullptr);
        outcome = solution.redone ? Outcome::redone : Outcome::scaled;
        total = solution.log_partition;
      }
      if (is_labelled()) total = loss_from(total, gold);
    }
    if (Block::rank() == 0) batch_.set_total(index_, total);
    if (outcome != Outcome::unsolved && batch_.request.needs_backward()) find_slopes(outcome);
    if (batch_.request.per_step) write_slopes(outcome);
    if (batch_.slice_sums) count(outcome);
    Block::sync();
  }

 private:
  struct StepSums {
    double peaks;
    double gold;
  };

  template <class Item>
  OPDOCK_KERNEL_INLINE static Item* shared(int offset) {
    return reinterpret_cast<Item*>(shared_memory<std::byte>() + offset);
  }
  OPDOCK_KERNEL_INLINE double* moves() const { return shared<double>(places_.counts) + kFirstMoveRow * tags_; }
  OPDOCK_KERNEL_INLINE bool is_labelled() const { return batch_.request.layout.labelled; }
  OPDOCK_KERNEL_INLINE const Position* position(int step) const {
    return batch_.index.positions + sequence_.first + step;
  }
  OPDOCK_KERNEL_INLINE StepEnds ends_at(int step) const { return {step == 0, step == steps_ - 1}; }
  OPDOCK_KERNEL_INLINE int64_t place_of(Element element) const {
    return batch_.index.row_of(sequence_, element.step) * tags_ + element.tag;
  }

  // In place of the exponentials.
  OPDOCK_KERNEL_INLINE void load_scores() const {
    const Floats<T> emission = batch_.request.emission;
    const Element stride = Element::number(Block::size(), tags_);
    for (Element element = Element::number(Block::rank(), tags_); element.step < steps_;) {
      RawScore<T> scores[kLoadsAtOnce];
      Element ahead = element;
      OPDOCK_UNROLL
      for (RawScore<T>& score : scores) {
        if (ahead.step < steps_) score = {emission, place_of(ahead)};
        ahead.advance(stride, tags_);
      }
      OPDOCK_UNROLL
      for (const RawScore<T>& score : scores) {
        if (element.step < steps_) trellis_.exps(element.step)[element.tag] = score.widened(emission);
        element.advance(stride, tags_);
      }
    }
    Block::sync();
  }

  // A thread for each step.
  OPDOCK_KERNEL_INLINE StepSums exponentiate() const {
    StepSums sums{0, 0};
    for (int step = Block::rank(); step < steps_; step += Block::size()) {
      T* const row = trellis_.exps(step);
      if (is_labelled()) sums.gold += gold_step(batch_, ends_at(step), position(step), row[position(step)->tag]);
      const auto score = [row](int tag) { return row[tag]; };
      sums.peaks += exponentiate_row(batch_.model, ends_at(step), tags_, LaneGroup{1}, score, row);
    }
    return {Block::sum(sums.peaks), Block::sum(sums.gold)};
  }

  // The first warp goes forward, and the second backward.
  OPDOCK_KERNEL_INLINE Solution sweep(double peaks) const {
    __shared__ Solution solution;
    if (Warp::index_in_block() < 2) {
      Sweep<T> own{{0, steps_}, Warp::index_in_block() == 0};
      const T last_sum = Warp::sum(sweep_with_registers<kTags>(batch_.model, trellis_, own, T{1}));
      const bool raised = __ballot_sync(kWholeWarp, own.raised) != 0;
      if (Block::rank() == 0) {
        const double scaled = own.log_partition(peaks, last_sum);
        solution = {scaled + batch_.model.peaks->removed_from(steps_), raised, false};
      }
    }
    Block::sync();
    return solution;
  }

  // A thread for each step. It leaves the marginals, less the labels, in place of beta.
  OPDOCK_KERNEL_INLINE void find_slopes(Outcome outcome) const {
    const T share = batch_.share_of(index_);
    for (int step = Block::rank(); step < steps_; step += Block::size()) {
      const StepMarginals<T> marginals(trellis_, step, outcome, LaneGroup{1});
      const int label = position(step)->tag;
      for (int tag = 0; tag < tags_; ++tag) {
        const T slope = marginals[tag] - T(tag == label ? 1 : 0);
        if (batch_.slice_sums) marginals.prepare_counts(tag, ends_at(step), share);
        trellis_.beta(step)[tag] = slope;
      }
      if (batch_.slice_sums && is_labelled() && step > 0)
        atomicAdd(shared<int>(places_.gold_moves) + position(step - 1)->tag * tags_ + label, 1);
    }
    Block::sync();
  }

  OPDOCK_KERNEL_INLINE void write_slopes(Outcome outcome) const {
    const RowSpan owned = batch_.request.layout.owned(index_);
    const int solved_steps = outcome == Outcome::unsolved ? 0 : steps_;
    const T weight = batch_.request.weight_of(index_, batch_.factor());
    const T otherwise = sequence_.bad ? kNaN<T> : 0;
    const Element stride = Element::number(Block::size(), tags_);
    for (Element at = Element::number(Block::rank(), tags_); at.step < owned.end - owned.begin;
         at.advance(stride, tags_))
      batch_.request.per_step.set(place_of(at),
                                  at.step < solved_steps ? weight * trellis_.beta(at.step)[at.tag] : otherwise);
  }

  // A thread for each element of Transition.
  OPDOCK_KERNEL_INLINE void count(Outcome outcome) const {
    const double share = batch_.share_of(index_);
    for (int at = Block::rank(); at < kFirstMoveRow * tags_; at += Block::size()) {
      double& sum = shared<double>(places_.counts)[at];
      if (sequence_.bad) sum = kNaN<double>;
      if (outcome != Outcome::unsolved)
        sum += share * (at < tags_ ? trellis_.beta(0)[at] : trellis_.beta(steps_ - 1)[at - tags_]);
    }
    for (int at = Block::rank(); outcome != Outcome::unsolved && at < tags_ * tags_; at += Block::size()) {
      int& gold = shared<int>(places_.gold_moves)[at];
      // A sequence that was redone has added its own.
      const double expected = outcome == Outcome::scaled ? expected_moves(at / tags_, at % tags_) : 0;
      moves()[at] += gold == 0 ? expected : expected - share * gold;
      gold = 0;
    }
  }

  OPDOCK_KERNEL_INLINE double expected_moves(int from, int to) const {
    constexpr int kTermsInFloat = 256;
    const T* leaving = trellis_.alpha(0) + from;
    const T* arriving = trellis_.exps(1) + to;
    double total = 0;
    for (int left = steps_ - 1; left > 0; left -= kTermsInFloat) {
      T sum = 0;
      OPDOCK_UNROLL_BY(4)
      for (int term = lesser(left, kTermsInFloat); term > 0; --term) {
        sum += *leaving * *arriving;
        leaving += trellis_.pair_stride;
        arriving += trellis_.pair_stride;
      }
      total += sum;
    }
    return total * batch_.model.moves[from * batch_.model.stride + to];
  }

  const Batch<T>& batch_;
  const BlockLayout<T>& places_;
  int64_t index_;
  IndexedSequence sequence_;
  int tags_;
  int steps_;
  Trellis<T> trellis_;
};

/// With bad offsets no sequence has rows of its own, and every result is NaN.
template <class T>
OPDOCK_KERNEL_INLINE void spoil_batch(const Batch<T>& batch) {
  const Layout& layout = batch.request.layout;
  for (int64_t at = thread_in_grid(); batch.request.per_step && at < layout.rows * layout.tags; at += threads_in_grid())
    batch.request.per_step.set(at, kNaN<T>);
  for (int64_t index = thread_in_grid(); index < layout.sequences; index += threads_in_grid())
    batch.set_total(index, kNaN<double>);
}

// A block for each slice. It takes its sequences in order, so its counts have the same bits on every run.
template <class T, int kTags>
__global__ void __launch_bounds__(kBlockThreads, sizeof(T) == sizeof(float) ? 2 : 1)
    solve_in_blocks(Batch<T> batch, BlockLayout<T> places, Trellis<T> overflow) {
  const int tags = batch.request.layout.tags;
  const auto size = static_cast<int>(batch.transition_size());
  auto* const counts = reinterpret_cast<double*>(shared_memory<std::byte>() + places.counts);
  auto* const gold_moves = reinterpret_cast<int*>(shared_memory<std::byte>() + places.gold_moves);
  const bool broken = batch.index.is_broken();
  for (int at = Block::rank(); at < size; at += Block::size()) counts[at] = broken ? kNaN<double> : 0;
  for (int at = Block::rank(); at < tags * tags; at += Block::size()) gold_moves[at] = 0;
  Block::sync();
  if (broken) spoil_batch(batch);
  for (int64_t index = blockIdx.x; !broken && index < batch.request.layout.sequences; index += gridDim.x)
    BlockSolver<T, kTags>(batch, places, overflow, index).run();
  for (int at = Block::rank(); batch.slice_sums && at < size; at += Block::size())
    batch.slice_sums[int64_t{blockIdx.x} * size + at] = counts[at];
}

template <class T>
class InBlocks {
 public:
  static bool suits(const Layout& layout) { return BlockLayout<T>(layout).steps > 0; }
  static int64_t most_slices(const Layout& layout) {
    return lesser(greater<int64_t>(layout.sequences, 1), kMostStridingBlocks);
  }

  InBlocks(const Batch<T>& batch, Arena& arena) : batch_(batch), places_(batch.request.layout) {
    const Layout& layout = batch.request.layout;
    if (layout.width > places_.steps) overflow_ = Trellis<T>::in_workspace(layout.tags, layout.rows, arena);
  }

  void launch_all(const Call& call) const {
    // Only two warps sweep. More hasten the other phases, but take the room of other blocks when the GPU is full.
    constexpr int64_t kFullGpu = 264;
    const int tags = batch_.request.layout.tags;
    const Grid grid{batch_.slices, batch_.slices <= kFullGpu ? kBlockThreads : 2 * kWarpSize, places_.bytes(tags)};
    with_size_among<12, 24, kWarpSize>(tags, [&](auto size) {
      launch<solve_in_blocks<T, decltype(size)::value>>(call, grid, batch_, places_, overflow_);
    });
  }

 private:
  Batch<T> batch_;
  BlockLayout<T> places_;
  Trellis<T> overflow_;
};

OPDOCK_KERNELS_END
