// The CPU kernel of crf_sample.

#include <optional>

#include "cpu/draws.h"
#include "cpu/valued_pieces.h"

OPDOCK_KERNELS_BEGIN

/// What Groups asks about.
template <class T>
struct SamplingCosts {
  int tags;
  StepCycles cycles = StepCycles::of_valued_sweeps<T>(tags);

  struct Staging {
    Staging(int tag_count, int64_t steps, Arena& arena)
        : scores(arena.take<T>(steps, tag_count)), rows(arena.take<int64_t>(steps)) {}

    T* scores;
    int64_t* rows;
  };

  int64_t scaled_lanes_bytes(int64_t longest) const {
    const int64_t for_draws = 2 * round_up(longest * kLanes<T> * int64_t{sizeof(T)}, OPDOCK_WORKSPACE_ALIGNMENT);
    return bytes_for<typename ValuedForward<T, LaneStrips<T>>::Scratch>(tags * kLanes<T>, longest, PathValue::none,
                                                                        false) +
           for_draws;
  }
  int64_t lanes_bytes(int64_t longest, int64_t steps) const {
    return beside_scaled(scaled_lanes_bytes(longest), longest, steps);
  }
  int64_t rows_bytes(int64_t steps) const {
    return beside_scaled(bytes_for<typename ValuedForward<T, RowStrips<T>>::Scratch>(
                             row_stride_for<T>(tags), RowStrips<T>::most_strips(steps), PathValue::none, false),
                         steps, steps);
  }
  int64_t beside_scaled(int64_t bytes, int64_t longest, int64_t steps) const {
    return bytes_for<Staging>(tags, steps) +
           greater(bytes, bytes_for<LogProductScratch>(tags, longest, PathValue::none));
  }
};

template <class T>
class Samples {
 public:
  Samples(const Call& call, Arena& arena)
      : call_(call),
        sampling_(call),
        layout_(sampling_.layout),
        sequences_(layout_, arena),
        groups_(call, layout_, {layout_.tags}, arena),
        model_(sampling_, PathValue::none, /*with_move_values=*/false, /*with_backward=*/true, arena),
        pieces_(call, layout_, layout_.tags + sampling_.samples, arena),
        piece_workers_(
            call, pieces_.longest > 0 ? SamplingCosts<T>{layout_.tags}.scaled_lanes_bytes(pieces_.longest) : 0, arena) {
  }

  void run() {
    sequences_.survey();
    groups_.form(sequences_.all());
    model_.fill();
    if (sequences_.steps() < layout_.rows) std::fill_n(sampling_.paths, sampling_.samples * layout_.rows, -1);
    groups_.run_all(call_, worthwhile_tasks(layout_.tags, sequences_.steps(), std::ssize(groups_.uncut())),
                    [&](const Group& group, int64_t /*task*/, Arena arena) { draw_group(group, arena); });
    if (!is_all_noise_uniform()) review_noise();
  }

 private:
  void draw_group(const Group& group, Arena arena) {
    const typename SamplingCosts<T>::Staging staging(layout_.tags, group.steps, arena);
    ValuedChain<T> storage[kMostGroupSize];
    Walk walks[kMostGroupSize];
    const std::span<ValuedChain<T>> chains(storage, group.sequences.size());
    group.for_each([&](const Sequence& sequence, size_t at, int64_t row) {
      chains[at] = {contiguous_rows(sampling_.emission, layout_, sequence, staging.scores + row * layout_.tags),
                    nullptr, nullptr, sequence.steps};
      walks[at] = {live_steps(layout_, sequence, staging.rows + row).rows, 0};
    });
    if (model_.scaled.peaks.usable &&
        !(group.arrangement == Arrangement::pieces && concludes_in_pieces(chains[0], walks[0]))) {
      group.arrangement == Arrangement::lanes ? draw_scaled<LaneStrips<T>>(chains, walks, arena)
                                              : draw_scaled<RowStrips<T>>(chains, walks, arena);
    }
    for (size_t at = 0; at < chains.size(); ++at) {
      if (!chains[at].passed_guard) draw_in_logs({walks[at].rows, chains[at].steps}, arena);
      sampling_.counters.add_one(chains[at].passed_guard ? Method::scaled : Method::log_domain);
    }
  }

  template <class Strips>
  void draw_one(const ValuedForward<T, Strips>& forward, int64_t sample, Walk* walks, Arena arena) const {
    const int64_t first = sampling_.place(sample, 0);
    draw_paths(forward, sampling_.noise + first, sampling_.paths + first, walks, arena);
  }

  template <class Strips>
  HWY_NOINLINE void draw_scaled(std::span<ValuedChain<T>> chains, Walk* walks, Arena arena) const {
    if (chains[0].steps > ValuedForward<T, Strips>::kMostSteps) return;
    ValuedForward<T, Strips> forward(model_, chains, arena);
    forward.template run<PathValue::none>();
    if (std::ranges::none_of(chains, &ValuedChain<T>::passed_guard)) return;
    for (int64_t sample = 0; sample < sampling_.samples; ++sample) draw_one(forward, sample, walks, arena);
  }

  // A piece draws from the end of its overlap, and paths that have the same noise soon meet. At each joint, they must
  // have. Returns false if the scaled method may yet serve the uncut chain.
  HWY_NOINLINE bool concludes_in_pieces(ValuedChain<T>& chain, const Walk& whole) const {
    using Pieces = ValuedPieces<T>;
    int64_t tasks = 0;
    const CutOutcome outcome = pieces_.run(chain, tasks, [&](const typename Pieces::Batch& batch) {
      Arena arena = piece_workers_.of(batch.worker);
      typename Pieces::Forward forward(model_, batch.pieces, arena);
      forward.template run<PathValue::none>();
      if (!std::ranges::all_of(batch.pieces, &ValuedChain<T>::passed_guard)) return false;
      Walk walks[kLanes<T>];
      for (size_t lane = 0; lane < batch.pieces.size(); ++lane) walks[lane] = {whole.rows, batch.begins[lane]};
      for (const auto& side : batch.sides) Pieces::record_alphas(forward, side);
      for (int64_t sample = 0; sample < sampling_.samples; ++sample) {
        draw_one(forward, sample, walks, arena);
        for (const auto& side : batch.sides) {
          const Walk& walk = walks[side.lane];
          const bool is_own = side.step < batch.pieces[side.lane].own_end;
          const int64_t tag = is_own ? sampling_.paths[sampling_.place(sample, walk.row(side.step))] : walk.beyond_own;
          side.numbers[layout_.tags + sample] = {static_cast<T>(tag), 0};
        }
      }
      return true;
    });
    chain.passed_guard = outcome == CutOutcome::solved;
    return outcome != CutOutcome::joints_differ;
  }

  HWY_NOINLINE void draw_in_logs(const LiveSteps<LiveRows>& steps, Arena arena) {
    const LogProductScratch scratch(layout_.tags, steps.count, PathValue::none, arena);
    if (sample_in_logs<Alone>(sampling_, model_.in_logs(), scratch.history, scratch.rows, steps)) return;
    for (int64_t sample = 0; sample < sampling_.samples; ++sample) {
      for (int64_t step = 0; step < steps.count; ++step)
        sampling_.paths[sampling_.place(sample, steps.rows(step))] = -1;
    }
  }

  // The usual case, which vectors can confirm.
  bool is_all_noise_uniform() const {
    const int64_t size = sampling_.samples * layout_.rows;
    auto uniform = hn::FirstN(kTag<T>, kLanes<T>);
    for (int64_t at = 0; at < size; at += kLanes<T>) {
      const Vec<T> some = load_up_to(sampling_.noise + at, size - at, T{0});
      uniform = hn::And(uniform, hn::And(some >= splat(T{0}), some <= splat(T{1})));
    }
    return hn::AllTrue(kTag<T>, uniform);
  }

  // Throws the Fault with the lowest position.
  void review_noise() const {
    std::optional<Fault> first;
    for (const Group& group : groups_.all()) {
      auto* const rows = groups_.scratch_for(group, 0).template take<int64_t>(group.longest());
      for (const Sequence& sequence : group.sequences) {
        const LiveSteps<LiveRows> steps = live_steps(layout_, sequence, rows);
        Fault fault;
        for (int64_t sample = 0; sample < sampling_.samples; ++sample) {
          if (!sampling_.review_noise(sample, steps, fault) && (!first || fault.position < first->position))
            first = fault;
        }
      }
    }
    if (first) throw Fault(*first);
  }

  const Call& call_;
  Sampling<T> sampling_;
  const Layout& layout_;
  Sequences sequences_;
  Groups<T, SamplingCosts<T>> groups_;
  ValuedModel<T> model_;
  ValuedPieces<T> pieces_;
  WorkerScratch piece_workers_;
};

const Registration kSamples(kernels<Samples>("crf_sample"));

OPDOCK_KERNELS_END
