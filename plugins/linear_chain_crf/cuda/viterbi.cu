// The CUDA kernels of crf_decoding and crf_nbest, in order.
#include "cuda/tiled_viterbi.h"
#include "cuda/viterbi_pieces.h"

OPDOCK_KERNELS_BEGIN

// One block.
__global__ void __launch_bounds__(kSummaryThreads)
    begin_decoding(Layout layout, StepIndex index, opdock_fault* record) {
  index.begin_summary(layout, record);
}

/// Writes the scores, and the path's last tag. Returns the ending, to the whole team.
template <class Team, class T>
OPDOCK_KERNEL_INLINE BestEnding write_ending(const DeviceLattice<T>& lattice, double subtracted) {
  const Decoding<T>& decoding = lattice.work.decoding;
  const BestEnding ending = lattice.steps() > 0 ? best_ending(decoding, lattice.last_row(), subtracted)
                                                : BestEnding{lattice.sequence.bad ? kNaN<double> : 0, 0};
  for (int rank = Team::rank(); rank < decoding.count; rank += Team::size()) {
    decoding.scores[lattice.index * decoding.count + rank] =
        rank == 0 || ending.score != ending.score ? static_cast<T>(ending.score) : -kInfinity<T>;
  }
  if (Team::rank() != 0) return ending;
  lattice.work.endings[lattice.index] = ending;
  if (lattice.steps() > 0 && ending.is_path()) decoding.paths[lattice.row(lattice.steps() - 1)] = ending.tag;
  return ending;
}

// A team for each sequence, with `shared_bytes` of its own.
template <class T, int kTags>
__global__ void __launch_bounds__(kMostColumnThreads, 1)
    decode_sequences(ViterbiWork<T> work, Pieces<T> pieces, int64_t shared_bytes) {
  using Team = TeamFor<kTags>;
  using Rows = typename RegisterViterbi<T, kTags>::Rows;
  if (Team::index() >= work.decoding.layout.sequences) return;
  std::byte* const shared = shared_memory<std::byte>() + Team::index_in_block() * shared_bytes;
  const DeviceLattice<T> lattice(work, Team::index());
  const double subtracted =
      lattice.steps() > 0 ? complete_sweep<kTags>(lattice, pieces, *reinterpret_cast<Rows*>(shared)) : 0;
  const BestEnding ending = write_ending<Team>(lattice, subtracted);
  if (lattice.steps() == 0 || !ending.is_path()) return;
  auto* const pointers = reinterpret_cast<uint16_t*>(shared);
  if (pieces.count_in(lattice) > 0) return find_exit_tags<Team>(lattice, pieces, ending.tag, pointers);
  trace_back<Team>(lattice, {0, lattice.steps() - 1}, ending.tag, pointers);
}

// A block for each sequence, after the tiles.
template <class T>
__global__ void __launch_bounds__(kBlockThreads) trace_sequences(ViterbiWork<T> work, const double* subtracted) {
  const DeviceLattice<T> lattice(work, Block::index());
  const BestEnding ending = write_ending<Block>(lattice, lattice.steps() > 0 ? subtracted[lattice.index] : 0);
  if (lattice.steps() > 0 && ending.is_path())
    trace_back<Block>(lattice, {0, lattice.steps() - 1}, ending.tag, shared_memory<uint16_t>());
}

// A block for each sequence.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 1) find_next_best(ViterbiWork<T> work) {
  const DeviceLattice<T> lattice(work, Block::index());
  if (!lattice.has_path()) return;
  NextBest<Block, T, DeviceLattice<T>>(work.decoding, lattice, work.found + lattice.index * work.decoding.count)
      .run(lattice.index, work.endings[lattice.index].score);
}

template <class T>
class Viterbi {
 public:
  Viterbi(const Call& call, Arena& arena)
      : call_(call),
        work_(call, arena),
        pieces_(work_.decoding.layout, arena),
        tiling_(work_.decoding.layout, is_tiled(), arena) {}

  void run() const {
    const Layout& layout = work_.decoding.layout;
    const int64_t pointer_bytes = traced_at_once(layout.tags) * int64_t{sizeof(uint16_t)};
    launch<begin_decoding>(call_, {1, kSummaryThreads}, layout, work_.index, call_.fault());
    launch_numbering(call_, layout, work_.index);
    fill_bytes(call_, work_.decoding.paths, layout.rows * work_.decoding.count, 0xFF);  // -1
    if (is_tiled()) {
      launch_tiled_viterbi(call_, work_, tiling_);
      launch<trace_sequences<T>>(call_, {layout.sequences, kBlockThreads, pointer_bytes}, work_, tiling_.subtracted);
    } else {
      with_column_size<T>(layout.tags, [&](auto size) {
        constexpr int kTags = decltype(size)::value;
        constexpr int64_t kRowBytes = sizeof(typename RegisterViterbi<T, kTags>::Rows);
        const int64_t bytes = greater(kRowBytes, pointer_bytes);
        launch<sweep_pieces<T, kTags>>(call_, column_grid<kTags>(pieces_.slots, kRowBytes), work_, pieces_);
        launch<decode_sequences<T, kTags>>(call_, column_grid<kTags>(layout.sequences, bytes), work_, pieces_, bytes);
      });
      launch<trace_pieces<T>>(call_, {pieces_.slots, Pieces<T>::kSteps, pointer_bytes}, work_, pieces_);
    }
    if (work_.decoding.count == 1) return;
    // Its threads take a step each.
    const auto threads = lesser<int64_t>(round_up(layout.usual_steps() + 1, kWarpSize), kBlockThreads);
    launch<find_next_best<T>>(call_, {layout.sequences, static_cast<int>(threads)}, work_);
  }

 private:
  bool is_tiled() const { return work_.decoding.layout.tags > kMostTagsInRegisters<T>; }

  const Call& call_;
  ViterbiWork<T> work_;
  Pieces<T> pieces_;
  ViterbiTiling<T> tiling_;
};

const Registration kViterbi(kernels<Viterbi>("crf_decoding"), kernels<Viterbi>("crf_nbest"));

OPDOCK_KERNELS_END
