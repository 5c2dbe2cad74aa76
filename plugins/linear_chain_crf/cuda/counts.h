// Transition's gradient: a tiled product over each slice of the positions.
#pragma once

#include "cuda/work.h"

OPDOCK_KERNELS_BEGIN

/// A block takes a square tile of the moves, and a thread a patch of it. With few tags the tile is small, and the
/// spare threads form more copies of it, which take turns at the positions.
struct CountTiling {
  static constexpr int kPatch = 4;
  static constexpr int kMostPatches = 16;    // along a side
  static constexpr int kBatch = 32;          // positions in shared memory at once
  static constexpr int kBatchesInFloat = 8;  // 256 terms, and then the sums move to double

  int patches;
  int tiles;  // along a side

  explicit CountTiling(int tags)
      : patches(static_cast<int>(lesser<int64_t>(ceil_div(tags, kPatch), kMostPatches))),
        tiles(static_cast<int>(ceil_div(tags, side()))) {}

  OPDOCK_INLINE int side() const { return patches * kPatch; }
  OPDOCK_INLINE int copies() const { return lesser(kBlockThreads / (patches * patches), kBatch); }
  /// It holds a batch, and afterwards every thread's sums.
  static constexpr int64_t kSharedBytes = int64_t{kBlockThreads} * kPatch * kPatch * sizeof(double) + 1024;
};

template <class T>
class TileCounter {
 public:
  OPDOCK_KERNEL_INLINE TileCounter(const Work<T>& work, CountTiling tiling, int tile)
      : work_(work),
        tiling_(tiling),
        tags_(work.request.layout.tags),
        first_from_(tile / tiling.tiles * tiling.side()),
        first_to_(tile % tiling.tiles * tiling.side()),
        copy_(Block::rank() / (tiling.patches * tiling.patches)),
        patch_row_(Block::rank() / tiling.patches % tiling.patches * kPatch),
        patch_column_(Block::rank() % tiling.patches * kPatch) {}

  /// Counts the moves that leave the positions in [begin, end).
  OPDOCK_KERNEL_INLINE void count(int paths, int64_t begin, int64_t end) {
    for (int64_t first = begin, batch = 1; first < end; first += CountTiling::kBatch, ++batch) {
      const int size = static_cast<int>(lesser<int64_t>(CountTiling::kBatch, end - first));
      load_batch(paths, first, size);
      Block::sync();
      for (int at = copy_; copy_ < tiling_.copies() && at < size; at += tiling_.copies()) add_move(at);
      Block::sync();
      if (batch % CountTiling::kBatchesInFloat == 0 || first + size == end) move_to_double();
    }
  }

  /// Adds the copies together, and into the slice's rows of moves.
  OPDOCK_KERNEL_INLINE void add_to(double* moves) const {
    auto* const all = shared_memory<double>();
    const int side = tiling_.side();
    for_patch([&](int row, int column) {
      if (copy_ < tiling_.copies())
        all[(copy_ * side + patch_row_ + row) * side + patch_column_ + column] = totals_[row][column];
    });
    Block::sync();
    for (int at = Block::rank(); at < side * side; at += Block::size()) {
      const int from = first_from_ + at / side;
      const int to = first_to_ + at % side;
      double total = 0;
      for (int copy = 0; copy < tiling_.copies(); ++copy) total += all[copy * side * side + at];
      if (from < tags_ && to < tags_) moves[int64_t{from} * tags_ + to] += total;
    }
  }

 private:
  static constexpr int kPatch = CountTiling::kPatch;

  struct GoldMove {
    int from;
    int to;
    T share;
  };

  template <class Visit>
  OPDOCK_KERNEL_INLINE static void for_patch(const Visit& visit) {
    OPDOCK_UNROLL
    for (int at = 0; at < kPatch * kPatch; ++at) visit(at / kPatch, at % kPatch);
  }

  OPDOCK_KERNEL_INLINE T* leaving() const { return shared_memory<T>(); }
  OPDOCK_KERNEL_INLINE T* arriving() const { return leaving() + CountTiling::kBatch * tiling_.side(); }
  OPDOCK_KERNEL_INLINE GoldMove* gold_moves() const {
    return reinterpret_cast<GoldMove*>(arriving() + CountTiling::kBatch * tiling_.side());
  }

  OPDOCK_KERNEL_INLINE void load_batch(int paths, int64_t first, int size) const {
    const Trellis<T> trellis = work_.trellis(paths);
    const int side = tiling_.side();
    for (int at = Block::rank(); at < size * side; at += Block::size()) {
      const int from = first_from_ + at % side;
      const int to = first_to_ + at % side;
      leaving()[at] = from < tags_ ? trellis.alpha(first + at / side)[from] : 0;
      arriving()[at] = to < tags_ ? trellis.exps(first + at / side + 1)[to] : 0;
    }
    if (Block::rank() >= size) return;
    const int64_t at = first + Block::rank();
    const Step step(work_.index, at, work_.request.layout.rows);
    const bool is_gold = paths == kAllPaths && step.live && !step.last && !step.sequence.partial &&
                         !work_.is_forbidden(step.position.sequence);
    gold_moves()[Block::rank()] =
        is_gold ? GoldMove{step.position.tag, work_.index.positions[at + 1].tag, work_.share_of(step.position.sequence)}
                : GoldMove{-1, -1, 0};
  }

  OPDOCK_KERNEL_INLINE void add_move(int at) {
    const T* const from = leaving() + at * tiling_.side() + patch_row_;
    const T* const to = arriving() + at * tiling_.side() + patch_column_;
    for_patch([&](int row, int column) { sums_[row][column] += from[row] * to[column]; });
    const GoldMove gold = gold_moves()[at];
    const int gold_row = gold.from - first_from_ - patch_row_;
    const int gold_column = gold.to - first_to_ - patch_column_;
    if (gold_row < 0 || gold_row >= kPatch || gold_column < 0 || gold_column >= kPatch) return;
    for_patch([&](int row, int column) {
      totals_[row][column] -= row == gold_row && column == gold_column ? gold.share : 0;
    });
  }

  OPDOCK_KERNEL_INLINE void move_to_double() {
    for_patch([&](int row, int column) {
      const int from = first_from_ + patch_row_ + row;
      const int to = first_to_ + patch_column_ + column;
      if (from < tags_ && to < tags_)
        totals_[row][column] += sums_[row][column] * work_.model.moves[from * work_.model.stride + to];
      sums_[row][column] = 0;
    });
  }

  const Work<T>& work_;
  CountTiling tiling_;
  int tags_;
  int first_from_;
  int first_to_;
  int copy_;
  int patch_row_;
  int patch_column_;
  T sums_[kPatch][kPatch] = {};
  double totals_[kPatch][kPatch] = {};
};

// A block for each slice and tile.
template <class T>
__global__ void __launch_bounds__(kBlockThreads) count_moves(Work<T> work, CountTiling tiling) {
  const Layout& layout = work.request.layout;
  const int64_t slice = blockIdx.x % work.slices;
  const int tile = static_cast<int>(blockIdx.x / work.slices);
  double* const sums = work.slice_sums + slice * work.transition_size();

  const int64_t share = ceil_div(layout.rows - 1, work.slices);
  TileCounter<T> counter(work, tiling, tile);
  for (int paths = 0; paths < work.passes; ++paths)
    counter.count(paths, slice * share, lesser((slice + 1) * share, layout.rows - 1));
  counter.add_to(sums + int64_t{kFirstMoveRow} * layout.tags);

  for (int at = Block::rank(); tile == 0 && at < 2 * layout.tags; at += Block::size()) {
    double total = work.index.is_broken() ? kNaN<double> : 0;
    for (int64_t index = slice; index < layout.sequences; index += work.slices) {
      const IndexedSequence sequence = work.index.sequences[index];
      if (sequence.bad || sequence.steps > 0) total += sequence.bad ? kNaN<T> : work.ends[index * 2 * layout.tags + at];
    }
    sums[at] = total;
  }
}

OPDOCK_KERNELS_END
