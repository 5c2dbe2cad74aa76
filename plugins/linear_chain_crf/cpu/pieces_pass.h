// The scaled method for one long chain, in pieces. At each joint, the alphas of the two pieces must be proportional to
// within rounding, and so must their onward weights. Each piece's own steps are then those of the uncut chain.
#pragma once

#include "cpu/flush_to_zero.h"
#include "cpu/gold_path.h"
#include "cpu/joints.h"
#include "cpu/lanes_pass.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class PiecesPass {
 public:
  /// What a task has found. None of it counts until all tasks have succeeded.
  struct alignas(OPDOCK_WORKSPACE_ALIGNMENT) Part {
    double log_partition;
    double gold;
    double raised_mass;
    double* counts;
    bool raised;
  };

  /// Chains are cut one at a time, so a call needs only one.
  struct Scratch {
    Scratch(const Call& call, const Layout& layout, Arena& arena)
        : longest(longest_piece<T>(layout, kForwardBackwardCuts<T>)),
          counts_size(round_up(layout.tags * round_up(layout.tags, kLanes<T>), OPDOCK_WORKSPACE_ALIGNMENT)),
          counts(arena.take<double>(longest > 0 ? Cut<T>::kMostTasks : 0, counts_size)),
          workers(call, longest > 0 ? bytes_for<OfWorker>(layout.tags, longest) : 0, arena) {}

    int64_t longest;
    int64_t counts_size;
    double* counts;
    WorkerScratch workers;
  };

  /// `arena` has at least the room of the chain's rows.
  PiecesPass(const Call& call, const ScaledModel<T>& model, Floats<T> transition, const Scratch& scratch,
             const Cut<T>& cut, Arena arena)
      : call_(call),
        model_(model),
        transition_(transition),
        scratch_(scratch),
        cut_(cut),
        alphas_(cut, model.tags, arena),
        onward_(cut, model.tags, arena) {}

  /// It follows the gold path too, while each group's rows are in the cache.
  CutOutcome run(Chain<T>& chain, MoveCounts counts) const {
    Part parts[Cut<T>::kMostTasks];
    const auto sweep = [&](int64_t group, int64_t task, int worker) {
      const FlushToZero no_subnormals;
      Part& part = parts[task];
      if (group == cut_.first_group_of(task)) {
        part = {0, 0, 0, counts.sums ? scratch_.counts + task * scratch_.counts_size : nullptr, false};
        if (part.counts) std::fill_n(part.counts, scratch_.counts_size, 0.0);
      }
      return sweep_group(chain, group, part, {part.counts, counts.unit}, scratch_.workers.of(worker));
    };
    const auto agree = [&](int64_t group) {
      return alphas_.are_proportional(group) && (!chain.marginals || onward_.are_proportional(group));
    };
    const CutOutcome outcome = sweep_groups(call_, cut_, sweep, agree);
    // What a raised state passes on differs at any overlap.
    if (outcome != CutOutcome::solved)
      return std::ranges::any_of(std::span(parts, cut_.tasks()), &Part::raised) ? CutOutcome::unsound : outcome;

    Part total{};
    for (const Part& part : std::span(parts, cut_.tasks())) {
      total.log_partition += part.log_partition;
      total.gold += part.gold;
      total.raised_mass += part.raised_mass;
    }
    if (!(total.raised_mass <= Guard<T>::kMostRaisedMass)) return CutOutcome::unsound;
    chain.log_partition = total.log_partition;
    if (chain.labels) chain.gold = total.gold;
    chain.passed_guard = true;
    for (const Part& part : std::span(parts, counts.sums && !chain.is_forbidden() ? cut_.tasks() : 0)) {
      for (int at = 0; at < model_.tags * model_.padded_tags; ++at) counts.sums[at] += part.counts[at];
    }
    return CutOutcome::solved;
  }

 private:
  static constexpr int kL = kLanes<T>;

  struct OfWorker {
    OfWorker(int tags, int64_t longest, Arena& arena)
        : lane_sums(arena.take<T>(LanesCounter<T>::elements(tags))),
          joint_rows(arena.take<T>(2, tags, kL)),
          for_pass(arena) {
      const typename LanesPass<T>::Scratch reserved(tags, longest, arena);
    }

    T* lane_sums;
    T* joint_rows;
    Arena for_pass;
  };

  // Returns whether it passed the guard.
  HWY_NOINLINE bool sweep_group(const Chain<T>& chain, int64_t group, Part& part, MoveCounts counts,
                                Arena arena) const {
    Chain<T> all[kL];
    const std::span<Chain<T>> pieces(all, cut_.pieces_in(group));
    for (int lane = 0; lane < cut_.pieces_in(group); ++lane) pieces[lane] = piece(chain, group, lane);
    const auto all_pass = [&] { return std::ranges::all_of(pieces, &Chain<T>::passed_guard); };
    const int64_t own_end = cut_.own_end(group);

    const OfWorker own(model_.tags, scratch_.longest, arena);
    LanesPass<T> pass(model_, pieces, own.for_pass);
    const auto peaks_before = pass.exponentiate(0, cut_.overlap);
    const auto peaks_through = pass.exponentiate(cut_.overlap, own_end);
    pass.exponentiate(own_end, pieces[0].steps);
    const bool raised = pass.forward(pass.coming_marginals());
    if (!all_pass()) return false;
    // Each piece raises a state to its own floor. The guard shows that such a state does not matter.
    pass.copy_unraised(cut_.overlap - 1, own.joint_rows);
    pass.copy_unraised(own_end - 1, own.joint_rows + model_.tags * kL);
    alphas_.record(group, own.joint_rows, own.joint_rows + model_.tags * kL);
    part.raised |= raised;

    const auto before = pass.log_masses(cut_.overlap, peaks_before);
    const auto through = pass.log_masses(own_end, peaks_through);
    for (size_t lane = 0; lane < pieces.size(); ++lane) {
      part.log_partition += (pieces[lane].has_end ? pieces[lane].log_partition : through[lane]) -
                            (pieces[lane].has_start ? 0 : before[lane]);
    }
    const int64_t first = cut_.first_step_of(group);
    const int64_t end = cut_.first_step_of(group + 1);
    if (chain.labels) part.gold += gold_score(chain, transition_, model_.tags, first, end);
    if (!chain.marginals) return !raised;

    part.raised_mass += pass.backward(raised, coming_scores(chain, group + 1));
    if (!all_pass()) return false;
    onward_.record(group, pass.onward(cut_.overlap), pass.onward(own_end));

    LanesCounter<T> counter(model_, counts, own.lane_sums);
    pass.write_and_count(counter, cut_.overlap, own_end, [](size_t /*lane*/) { return true; });
    if (pieces.front().has_start)
      pass.write_and_count(counter, 0, cut_.overlap, [&](size_t lane) { return pieces[lane].has_start; });
    if (pieces.back().has_end)
      pass.write_and_count(counter, own_end, pieces[0].steps, [&](size_t lane) { return pieces[lane].has_end; });
    counter.flush();
    if (chain.labels) subtract_gold(chain, counts, model_.tags, model_.padded_tags, first, end);
    return true;
  }

  Chain<T> piece(const Chain<T>& chain, int64_t group, int lane) const {
    const int64_t first = cut_.begin_of(group, lane) * model_.tags;
    return {.scores = chain.scores + first,
            .marginals = chain.marginals ? chain.marginals + first : nullptr,
            .steps = cut_.length_of(group, lane),
            .weight = chain.weight,
            .has_start = first == 0,
            .has_end = group * kL + lane + 1 == cut_.pieces};
  }

  ComingRows coming_scores(const Chain<T>& chain, int64_t group) const {
    ComingRows coming(model_.tags * int64_t{sizeof(T)});
    for (int lane = 0; lane < cut_.pieces_in(group); ++lane)
      coming.add(piece(chain, group, lane).scores, cut_.length_of(group, lane));
    return coming;
  }

  const Call& call_;
  const ScaledModel<T>& model_;
  Floats<T> transition_;
  const Scratch& scratch_;
  Cut<T> cut_;
  Joints<T> alphas_;
  Joints<T> onward_;
};

OPDOCK_KERNELS_END
