// A sweep for more tags than registers hold. A step streams all of W through its block, so the loads are wide, every
// thread has some in flight, and in a large batch several sequences share them.
#pragma once

#include "cuda/block_scratch.h"
#include "cuda/columns.h"
#include "cuda/sweep.h"

OPDOCK_KERNELS_BEGIN

/// A thread takes four columns. With fewer columns than the block could take, the rows of W are dealt out in parts.
template <class T>
struct SweepTiling {
  static constexpr int kThreads = 512;
  static constexpr int kSharing = 4;
  int stride;
  int parts;
  int rows = 1;  ///< Problems in a block.
  int64_t blocks;
  BlockScratch<T> products;  ///< Each part's, for each problem. The states come before them.

  SweepTiling(const Work<T>& work, Arena& arena)
      : stride(work.model.stride), parts(greater(kThreads * kQuad / stride, 1)) {
    constexpr int64_t kFewestSharing = 128;  // Fewer problems do not fill the GPU even with two blocks each.
    const int64_t bytes_each = int64_t{parts + 1} * stride * sizeof(T);
    if (work.problems() >= kFewestSharing && kSharing * bytes_each <= kSharedBudget) rows = kSharing;
    blocks = 2 * ceil_div(work.problems(), rows);
    products = {arena, blocks, int64_t{parts} * rows * stride, int64_t{rows} * stride};
  }
};

/// kRows sequences, in step.
template <class T, int kRows>
class TiledSweep {
 public:
  OPDOCK_KERNEL_INLINE TiledSweep(const Work<T>& work, const SweepTiling<T>& tiling, int64_t first, bool forward)
      : work_(work), tiling_(tiling), first_(first), forward_(forward) {}

  OPDOCK_KERNEL_INLINE void run() const {
    Sweep<T> sweeps[kRows];
    T parts[kRows] = {};
    int64_t longest = 0;
    OPDOCK_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sweeps[row] = sweep_of<T>(Problem(work_, first_ + row), forward_);
      longest = greater(longest, sweeps[row].steps());
    }
    for (int at = Block::rank(); at < tiling_.stride * kRows; at += Block::size()) states()[at] = 0;
    Block::sync();
    for (int64_t turn = 0; turn < longest; ++turn) {
      if (turn > 0) multiply();
      Block::sync();
      OPDOCK_UNROLL
      for (int row = 0; row < kRows; ++row) {
        if (turn < sweeps[row].steps()) parts[row] = advance(sweeps[row], row, turn, parts[row]);
      }
      Block::sync();
    }
    OPDOCK_UNROLL
    for (int row = 0; row < kRows; ++row) {
      if (sweeps[row].steps() > 0) conclude<Block>(work_, Problem(work_, first_ + row), sweeps[row], parts[row]);
    }
  }

 private:
  struct alignas(16) Quad {
    T values[kQuad];
  };

  OPDOCK_KERNEL_INLINE static T* states() { return shared_memory<T>(); }  // [tag][row]
  OPDOCK_KERNEL_INLINE T* products(int part, int row) const {
    return tiling_.products.get() + (part * kRows + row) * tiling_.stride;
  }

  OPDOCK_KERNEL_INLINE void multiply() const {
    const int quads = tiling_.stride / kQuad;
    const auto* const matrix = reinterpret_cast<const Quad*>(forward_ ? work_.model.moves : work_.model.reversed_moves);
    for (int patch = Block::rank(); patch < quads * tiling_.parts; patch += Block::size()) {
      Quad sums[kRows] = {};
      OPDOCK_UNROLL_BY(kRows > 1 && sizeof(T) == sizeof(float) ? 4 : 8)  // There, 8 would spill registers.
      for (int from = patch / quads; from < work_.model.tags; from += tiling_.parts) {
        const Quad moves = matrix[from * quads + patch % quads];
        OPDOCK_UNROLL
        for (int at = 0; at < kRows * kQuad; ++at)
          sums[at / kQuad].values[at % kQuad] += states()[from * kRows + at / kQuad] * moves.values[at % kQuad];
      }
      OPDOCK_UNROLL
      for (int row = 0; row < kRows; ++row)
        reinterpret_cast<Quad*>(products(patch / quads, row))[patch % quads] = sums[row];
    }
  }

  // From this thread's part of the state's sum, to its part of the next one's.
  OPDOCK_KERNEL_INLINE T advance(Sweep<T>& sweep, int row, int64_t turn, T part_of_sum) const {
    const Pass<T> trellis = work_.trellis(static_cast<int>((first_ + row) % work_.passes));
    const T sum_before = turn == 0 ? 1 : Block::sum(part_of_sum);
    const Rescaling<T> rescaling(sum_before);
    sweep.exponents += rescaling.exponent;
    const int64_t at = sweep.position(turn);
    if (!sweep.forward && Block::rank() == 0 && turn > 0) trellis.factors[at] = rescaling.factor;
    // A sum below the floor fails the guard, by making log Z NaN. That takes fewer registers than a flag.
    if (forward_ && Block::rank() == 0 && sum_before < Guard<T>::kFloor) trellis.peaks[at] = kNaN<double>;
    T sum = 0;
    for (int tag = Block::rank(); tag < trellis.tags; tag += Block::size()) {
      T product = turn == 0 ? 1 : 0;
      for (int part = 0; turn > 0 && part < tiling_.parts; ++part) product += products(part, row)[tag];
      const auto [state, kept] = sweep.arrive(product * rescaling.factor, sweep.floor(), trellis.exps(at)[tag]);
      sweep.kept_row(trellis, at)[tag] = kept;
      sum += states()[tag * kRows + row] = state;
    }
    return sum;
  }

  const Work<T>& work_;
  const SweepTiling<T>& tiling_;
  int64_t first_;
  bool forward_;
};

// A block for each direction of each kRows problems.
template <class T, int kRows>
__global__ void __launch_bounds__(SweepTiling<T>::kThreads, 1) sweep_in_tiles(Work<T> work, SweepTiling<T> tiling) {
  TiledSweep<T, kRows>(work, tiling, Block::index() / 2 * kRows, Block::index() % 2 == 0).run();
}

template <class T>
void launch_tiled_sweeps(const Call& call, const Work<T>& work, const SweepTiling<T>& tiling) {
  const Grid grid{tiling.blocks, SweepTiling<T>::kThreads, tiling.products.shared_bytes()};
  with_size_among<1, SweepTiling<T>::kSharing>(
      tiling.rows, [&](auto rows) { launch<sweep_in_tiles<T, decltype(rows)::value>>(call, grid, work, tiling); });
}

OPDOCK_KERNELS_END
