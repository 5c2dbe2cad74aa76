// The CUDA kernels of crf_decoding and crf_nbest: a warp for each sequence, or a block above 32 tags.
#include "cuda/viterbi_passes.h"

OPDOCK_KERNELS_BEGIN

// With kTags of 0, the moves stay in memory. Each team has `shared_bytes`.
template <class T, class Team, int kTags>
__global__ void __launch_bounds__(kBlockThreads) decode_sequences(ViterbiWork<T> work, int64_t shared_bytes) {
  std::byte* const shared = shared_memory<std::byte>() + Team::index_in_block() * shared_bytes;
  const Decoding<T>& decoding = work.decoding;
  const int64_t sequence = Team::index();
  if (sequence >= decoding.layout.sequences) return;
  const DeviceLattice<T> lattice{work, work.index.sequences[sequence]};
  BestEnding ending{lattice.sequence.bad ? kNaN<double> : 0, 0};
  if (lattice.steps() > 0) {
    if constexpr (kTags == 0) {
      ending = forward_with_memory(lattice, reinterpret_cast<T*>(shared));
    } else {
      ending = forward_with_registers<kTags>(lattice, reinterpret_cast<T*>(shared));
    }
  }
  for (int rank = Team::rank(); rank < decoding.count; rank += Team::size()) {
    decoding.scores[sequence * decoding.count + rank] =
        rank == 0 || ending.score != ending.score ? static_cast<T>(ending.score) : -kInfinity<T>;
  }
  if (lattice.steps() == 0 || !ending.is_path()) return;

  trace_back<Team>(lattice, ending.tag, reinterpret_cast<uint16_t*>(shared));
  if (decoding.count > 1)
    NextBest<Team, T, DeviceLattice<T>>(decoding, lattice, work.found + sequence * decoding.count)
        .run(sequence, ending.score);
}

template <class T>
class Viterbi {
 public:
  Viterbi(const Call& call, Arena& arena) : call_(call), work_(call, arena) {}

  void run() const {
    const Layout& layout = work_.decoding.layout;
    const auto bytes =
        static_cast<int64_t>(greater(sizeof(T) * 2 * layout.tags, sizeof(uint16_t) * traced_at_once(layout.tags)));
    build_step_index(call_, layout, work_.index);
    fill_bytes(call_, work_.decoding.paths, layout.rows * work_.decoding.count, 0xFF);  // -1
    if (layout.tags > kMostTagsInRegisters<T>) {
      const auto threads = static_cast<int>(lesser<int64_t>(round_up(layout.tags, kWarpSize), kBlockThreads));
      return launch<decode_sequences<T, Block, 0>>(call_, {layout.sequences, threads, bytes}, work_, bytes);
    }
    with_column_size<T>(layout.tags, [&](auto size) {
      constexpr int kTags = decltype(size)::value;
      launch<decode_sequences<T, TeamFor<kTags>, kTags>>(call_, column_grid<kTags>(layout.sequences, bytes), work_,
                                                         bytes);
    });
  }

 private:
  const Call& call_;
  ViterbiWork<T> work_;
};

const Registration kViterbi(kernels<Viterbi>("crf_decoding"), kernels<Viterbi>("crf_nbest"));

OPDOCK_KERNELS_END
