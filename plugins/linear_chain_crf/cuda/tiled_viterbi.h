// The forward pass of decoding.h, for more tags than registers hold.
//
// A tile is 32 tags of one step of four sequences, which share its loads of Transition. Those four have a crew of
// blocks, which draw numbered tiles, step by step, and wait until all tiles of the step before are done. A block waits
// only for tiles that running blocks have drawn, so the crew need not fit on the GPU at once.
#pragma once

#include "cuda/largest_or_nan.h"
#include "cuda/loads.h"
#include "cuda/viterbi_work.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct ViterbiTiling {
  static constexpr int kSequences = 4;
  static constexpr int kWarps = 16;  ///< Each takes a run of the tags that the moves leave.

  struct Progress {
    unsigned long long drawn;
    unsigned long long done;
  };

  int tiles;  ///< In a step.
  int64_t crews;
  int crew_blocks;
  Progress* progress;  ///< By crew. It must start at zero.
  // By sequence. The first two have two rows, for even and odd steps.
  T* states;      ///< Before their maximum is subtracted.
  T* tile_peaks;  ///< NaN if a score was.
  double* subtracted;

  /// Without `used`, it takes no memory.
  ViterbiTiling(const Layout& layout, bool used, Arena& arena)
      : tiles(static_cast<int>(ceil_div(layout.tags, kWarpSize))),
        crews(used ? ceil_div(layout.sequences, kSequences) : 0) {
    constexpr int64_t kFullGpu = 264;
    crew_blocks = static_cast<int>(lesser<int64_t>(tiles, ceil_div(kFullGpu, greater<int64_t>(crews, 1))));
    progress = arena.take<Progress>(crews);
    states = arena.take<T>(crews, kSequences, 2, layout.tags);
    tile_peaks = arena.take<T>(crews, kSequences, 2, tiles);
    subtracted = arena.take<double>(crews, kSequences);
  }
};

template <class T>
class TiledViterbi {
  static constexpr int kSequences = ViterbiTiling<T>::kSequences;
  static constexpr int kWarps = ViterbiTiling<T>::kWarps;

 public:
  struct Shared {
    alignas(16) T leaving[kWarps][kWarpSize][kSequences];
    T scores[kWarps][kSequences][kWarpSize];
    int sources[kWarps][kSequences][kWarpSize];
    T shifts[kSequences];
    bool moving[kSequences];
    int64_t drawn;
  };

  /// Each of the first warps leads one of the sequences.
  OPDOCK_KERNEL_INLINE TiledViterbi(const ViterbiWork<T>& work, const ViterbiTiling<T>& tiling, int64_t crew)
      : tiling_(tiling),
        shared_(*shared_memory<Shared>()),
        progress_(tiling.progress[crew]),
        first_sequence_(crew * kSequences),
        warp_(Warp::index_in_block()),
        led_(work, warp_ < kSequences ? first_sequence_ + warp_ : work.decoding.layout.sequences) {}

  /// One more round than there are steps subtracts the last one's maximum.
  OPDOCK_KERNEL_INLINE void run() const {
    const auto longest = static_cast<int64_t>(Block::largest(static_cast<double>(led_.steps())));
    const int64_t end = (longest + 1) * tiling_.tiles;
    for (int64_t drawn = draw(end); drawn < end; drawn = draw(end)) {
      run_tile(drawn / tiling_.tiles, static_cast<int>(drawn % tiling_.tiles));
      __threadfence();
      Block::sync();
      if (Block::rank() == 0) atomicAdd(&progress_.done, 1ULL);
    }
  }

 private:
  // What another block wrote is read with __ldcg, past this multiprocessor's own cache.
  OPDOCK_KERNEL_INLINE T* states(int64_t sequence, int64_t step) const {
    return tiling_.states + (sequence * 2 + (step & 1)) * led_.tags();
  }
  OPDOCK_KERNEL_INLINE T* tile_peaks(int64_t step) const {
    return tiling_.tile_peaks + (led_.index * 2 + (step & 1)) * tiling_.tiles;
  }

  OPDOCK_KERNEL_INLINE int64_t draw(int64_t end) const {
    constexpr unsigned kPauseNanoseconds = 32;
    if (Block::rank() == 0) {
      const auto drawn = static_cast<int64_t>(atomicAdd(&progress_.drawn, 1ULL));
      const auto needed = static_cast<unsigned long long>(drawn < end ? drawn - drawn % tiling_.tiles : 0);
      while (static_cast<volatile unsigned long long&>(progress_.done) < needed) __nanosleep(kPauseNanoseconds);
      __threadfence();
      shared_.drawn = drawn;
    }
    Block::sync();
    return shared_.drawn;
  }

  OPDOCK_KERNEL_INLINE void run_tile(int64_t step, int tile) const {
    const Decoding<T>& decoding = led_.work.decoding;
    const int tag = tile * kWarpSize + Warp::rank();
    const bool holds_tag = tag < led_.tags();
    const bool arrives = step < led_.steps();
    RawScore<T> emission;
    if (arrives && holds_tag) emission = {decoding.emission, led_.row(step) * led_.tags() + tag};
    if (warp_ < kSequences && Warp::rank() == 0) shared_.moving[warp_] = step > 0 && arrives;
    if (step > 0 && step <= led_.steps()) close_step(step - 1, tag);
    Block::sync();
    if (step > 0) offer_moves(step - 1, lesser(tag, led_.tags() - 1));
    Block::sync();
    if (!arrives) return;

    T state = -kInfinity<T>;
    if (holds_tag) {
      const Winner<T> winner = step > 0 ? winner_of_warps() : Winner<T>{decoding.score(kStartRow, tag), 0};
      led_.work.back.set(led_.first_state(step) + tag, winner.from);
      states(led_.index, step)[tag] = state = winner.score + emission.widened(decoding.emission);
    }
    const T peak = Warp::reduce(state, LargestOrNaN());
    if (Warp::rank() == 0) tile_peaks(step)[tile] = peak;
  }

  // For a leading warp, once all tiles of the step are done and so its maximum is known.
  OPDOCK_KERNEL_INLINE void close_step(int64_t step, int tag) const {
    const T* const peaks = tile_peaks(step);
    const T shift = shift_for(team_peak<Warp, T>(tiling_.tiles, [&](int64_t tile) { return __ldcg(peaks + tile); }));
    if (Warp::rank() == 0) shared_.shifts[warp_] = shift;
    double* const subtracted = tiling_.subtracted + led_.index;
    if (tag == 0) *subtracted = (step > 0 ? __ldcg(subtracted) : 0) + shift;

    const bool is_last = step == led_.steps() - 1;
    const bool several = led_.work.decoding.count > 1;
    if (tag >= led_.tags() || !(is_last || several)) return;
    const T best = __ldcg(states(led_.index, step) + tag) - shift;
    if (several) led_.best(step)[tag] = best;
    if (is_last) led_.last_row()[tag] = best;
  }

  // Each warp finds the best of its own moves to `tag`, for each sequence.
  OPDOCK_KERNEL_INLINE void offer_moves(int64_t from_step, int tag) const {
    const auto each = static_cast<int>(ceil_div(led_.tags(), kWarps));
    const int end = lesser((warp_ + 1) * each, led_.tags());
    Winner<T> winners[kSequences];
    OPDOCK_UNROLL
    for (Winner<T>& winner : winners) winner = {-kInfinity<T>, 0};
    bool has_nan = false;
    for (int first = warp_ * each; first < end; first += kWarpSize) {
      share_leaving(from_step, first + Warp::rank(), end);
      for (int batch = first; batch < lesser(first + kWarpSize, end); batch += kLoadsAtOnce)
        has_nan |= offer_batch(batch, end, tag, shared_.leaving[warp_] + (batch - first), winners);
      Warp::sync();
    }
    OPDOCK_UNROLL
    for (int member = 0; member < kSequences; ++member) {
      shared_.scores[warp_][member][Warp::rank()] = has_nan ? kNaN<T> : winners[member].score;
      shared_.sources[warp_][member][Warp::rank()] = winners[member].from;
    }
  }

  // From `end` on they are -inf, and so never win.
  OPDOCK_KERNEL_INLINE void share_leaving(int64_t step, int from, int end) const {
    T loaded[kSequences];
    OPDOCK_UNROLL
    for (int member = 0; member < kSequences; ++member)
      loaded[member] = from < end && shared_.moving[member] ? __ldcg(states(first_sequence_ + member, step) + from) : 0;
    OPDOCK_UNROLL
    for (int member = 0; member < kSequences; ++member) {
      shared_.leaving[warp_][Warp::rank()][member] =
          from < end && shared_.moving[member] ? loaded[member] - shared_.shifts[member] : -kInfinity<T>;
    }
    Warp::sync();
  }

  // Returns whether a move is NaN or +inf.
  OPDOCK_KERNEL_INLINE bool offer_batch(int first, int end, int tag, const T (*leaving)[kSequences],
                                        Winner<T> (&winners)[kSequences]) const {
    const Floats<T> transition = led_.work.decoding.transition;
    RawScore<T> moves[kLoadsAtOnce];
    OPDOCK_UNROLL
    for (int load = 0; load < kLoadsAtOnce; ++load)
      moves[load] = {transition, (kFirstMoveRow + lesser(first + load, end - 1)) * led_.tags() + tag};
    bool has_nan = false;
    OPDOCK_UNROLL
    for (int load = 0; load < kLoadsAtOnce; ++load) {
      const T move = moves[load].widened(transition);
      has_nan |= !(move < kInfinity<T>);
      OPDOCK_UNROLL
      for (int member = 0; member < kSequences; ++member)
        winners[member] = winners[member].against({leaving[load][member] + move, first + load});
    }
    return has_nan;
  }

  // In the warps' order, so that a tie goes to the lowest tag. A NaN wins.
  OPDOCK_KERNEL_INLINE Winner<T> winner_of_warps() const {
    Winner<T> winner{-kInfinity<T>, 0};
    for (int warp = 0; warp < kWarps; ++warp) {
      const Winner<T> offer{shared_.scores[warp][warp_][Warp::rank()], shared_.sources[warp][warp_][Warp::rank()]};
      winner = offer.score != offer.score ? offer : winner.against(offer);
    }
    return winner;
  }

  const ViterbiTiling<T>& tiling_;
  Shared& shared_;
  typename ViterbiTiling<T>::Progress& progress_;
  int64_t first_sequence_;
  int warp_;
  DeviceLattice<T> led_;  // It has no steps in a warp that leads none.
};

template <class T>
__global__ void __launch_bounds__(ViterbiTiling<T>::kWarps* kWarpSize, 1)
    sweep_tiles(ViterbiWork<T> work, ViterbiTiling<T> tiling) {
  TiledViterbi<T>(work, tiling, Block::index() / tiling.crew_blocks).run();
}

template <class T>
void launch_tiled_viterbi(const Call& call, const ViterbiWork<T>& work, const ViterbiTiling<T>& tiling) {
  if (tiling.crews == 0) return;
  fill_bytes(call, tiling.progress, tiling.crews, 0);
  const Grid grid{tiling.crews * tiling.crew_blocks, ViterbiTiling<T>::kWarps * kWarpSize,
                  sizeof(typename TiledViterbi<T>::Shared)};
  launch<sweep_tiles<T>>(call, grid, work, tiling);
}

OPDOCK_KERNELS_END
