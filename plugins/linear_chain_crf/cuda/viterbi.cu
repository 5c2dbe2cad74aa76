// The CUDA kernels of crf_decoding and crf_nbest: a warp for each sequence, or a block above 32 tags.
#include "cuda/step_index.h"
#include "next_best.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct ViterbiWork {
  Decoding<T> decoding;
  StepIndex index;
  BackPointers back;
  T* best;  ///< By position. This and the next are only for the paths after the best.
  FoundPath* found;

  ViterbiWork(const Call& call, Arena& arena)
      : decoding(call),
        index(decoding.layout, arena),
        back(BackPointers::take(arena, decoding.layout.tags, decoding.layout.rows * decoding.layout.tags)) {
    const bool several = decoding.count > 1;
    best = arena.take<T>(several ? decoding.layout.rows : 0, decoding.layout.tags);
    found = arena.take<FoundPath>(several ? decoding.layout.sequences : 0, decoding.count);
  }
};

/// See next_best.h.
template <class T>
struct DeviceLattice {
  const ViterbiWork<T>& work;
  IndexedSequence sequence;

  OPDOCK_KERNEL_INLINE int64_t first_state(int64_t step) const {
    return (sequence.first + step) * work.decoding.layout.tags;
  }
  OPDOCK_KERNEL_INLINE int64_t steps() const { return sequence.steps; }
  OPDOCK_KERNEL_INLINE int64_t row(int64_t step) const { return work.index.positions[sequence.first + step].row; }
  OPDOCK_KERNEL_INLINE T* best(int64_t step) const { return work.best + first_state(step); }
  OPDOCK_KERNEL_INLINE int back(int64_t step, int tag) const { return work.back[first_state(step) + tag]; }
  OPDOCK_KERNEL_INLINE T move(int from, int to) const { return work.decoding.score(kFirstMoveRow + from, to); }
  OPDOCK_KERNEL_INLINE static bool may_turn(const T* /*scores*/, int /*to*/, double /*least*/) { return true; }
};

/// `shared` has two rows of tags, which take turns.
template <class Team, class T>
OPDOCK_KERNEL_INLINE BestEnding run_forward(const DeviceLattice<T>& lattice, T* shared) {
  const Decoding<T>& decoding = lattice.work.decoding;
  const int tags = decoding.layout.tags;
  double subtracted = 0;
  bool spoilt = false;
  for (int64_t step = 0; step < lattice.steps(); ++step) {
    const T* const before = shared + (step + 1) % 2 * tags;
    T* const now = shared + step % 2 * tags;
    const int64_t emissions = lattice.row(step) * tags;
    T peak = -kInfinity<T>;
    for (int tag = Team::rank(); tag < tags; tag += Team::size()) {
      const T emission = decoding.emission[emissions + tag];
      T arriving = step == 0 ? decoding.score(kStartRow, tag) : -kInfinity<T>;
      int source = 0;
      for (int from = 0; step > 0 && from < tags; ++from) {
        const T offered = before[from] + lattice.move(from, tag);
        spoilt |= offered != offered;
        if (offered > arriving) source = from;
        arriving = greater(arriving, offered);
      }
      lattice.work.back.set(lattice.first_state(step) + tag, source);
      peak = greater(peak, now[tag] = arriving + emission);
    }
    peak = Team::largest(peak);
    const T shift = peak == -kInfinity<T> ? 0 : peak;
    subtracted += shift;
    for (int tag = Team::rank(); tag < tags; tag += Team::size()) {
      now[tag] -= shift;
      if (decoding.count > 1) lattice.best(step)[tag] = now[tag];
    }
    Team::sync();
  }
  const bool has_nan = Team::sum(spoilt ? 1 : 0) > 0;
  return best_ending(decoding, shared + (lattice.steps() - 1) % 2 * tags, 1, has_nan ? kNaN<double> : subtracted);
}

template <class T, class Team>
__global__ void __launch_bounds__(kBlockThreads) decode_sequences(ViterbiWork<T> work) {
  const Decoding<T>& decoding = work.decoding;
  const int64_t sequence = Team::index();
  if (sequence >= decoding.layout.sequences) return;
  const DeviceLattice<T> lattice{work, work.index.sequences[sequence]};
  BestEnding ending{lattice.sequence.bad ? kNaN<double> : 0, 0};
  if (lattice.steps() > 0)
    ending = run_forward<Team>(lattice, shared_memory<T>() + Team::index_in_block() * 2 * decoding.layout.tags);
  for (int rank = Team::rank(); rank < decoding.count; rank += Team::size()) {
    decoding.scores[sequence * decoding.count + rank] =
        rank == 0 || ending.score != ending.score ? static_cast<T>(ending.score) : -kInfinity<T>;
  }
  if (lattice.steps() == 0 || !ending.is_path()) return;

  for (int64_t step = lattice.steps() - 1; Team::rank() == 0 && step >= 0; --step) {
    decoding.paths[lattice.row(step)] = ending.tag;
    ending.tag = lattice.back(step, ending.tag);
  }
  Team::sync();
  if (decoding.count > 1)
    NextBest<Team, T, DeviceLattice<T>>(decoding, lattice, work.found + sequence * decoding.count)
        .run(sequence, ending.score);
}

template <class T>
class Viterbi {
 public:
  Viterbi(const Call& call, Arena& arena) : call_(call), work_(call, arena) {}

  void run() const {
    constexpr int kWarps = 2;  // Small blocks spread a small batch over the whole GPU.
    const Layout& layout = work_.decoding.layout;
    const int64_t rows_bytes = int64_t{2} * layout.tags * int64_t{sizeof(T)};
    build_step_index(call_, layout, work_.index);
    fill_bytes(call_, work_.decoding.paths, layout.rows * work_.decoding.count, 0xFF);  // -1
    if (layout.tags <= kWarpSize) {
      launch<decode_sequences<T, Warp>>(
          call_, {ceil_div(layout.sequences, kWarps), kWarps * kWarpSize, kWarps * rows_bytes}, work_);
    } else {
      const auto threads = static_cast<int>(lesser<int64_t>(round_up(layout.tags, kWarpSize), kBlockThreads));
      launch<decode_sequences<T, Block>>(call_, {layout.sequences, threads, rows_bytes}, work_);
    }
  }

 private:
  const Call& call_;
  ViterbiWork<T> work_;
};

const Registration kViterbi(kernels<Viterbi>("crf_decoding"), kernels<Viterbi>("crf_nbest"));

OPDOCK_KERNELS_END
