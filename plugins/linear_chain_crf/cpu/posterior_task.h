// One thread's share of the loss, its gradient or the marginals: from groups of sequences to their outputs.
#pragma once

#include "cpu/gold_path.h"
#include "cpu/pieces_pass.h"
#include "cpu/rows_pass.h"
#include "log_domain.h"
#include "request.h"

OPDOCK_KERNELS_BEGIN

/// The costs that Groups asks about.
template <class T>
struct PosteriorMethod {
  int tags;
  bool may_be_partial;

  /// A group's tiles share each panel that is fetched. Once panels come from beyond L2, that outweighs having more
  /// groups.
  int rows_group_size() const { return tags > 256 ? kMostGroupSize : 2 * kTileRows; }

  /// Rough cycles, fitted to measurements.
  bool prefers_lanes(int64_t longest, int64_t steps) const {
    const int64_t vectors = ceil_div(tags, kLanes<T>);
    const int64_t lanes_step = 3 * tags * tags + 25 * tags + 110;
    const int64_t rows_step = 5 * tags * vectors / 2 + 10 * vectors + 90;
    return tags <= kMostTagsInLanes && longest * lanes_step < steps * rows_step;
  }
  int64_t lanes_bytes(int64_t longest, int64_t steps) const {
    return bytes<typename LanesPass<T>::Scratch>(longest, steps);
  }
  int64_t rows_bytes(int64_t steps) const { return bytes<typename RowsPass<T>::Scratch>(steps, steps); }

  /// For sequences that cannot be read or written where they lie. A partly labelled one needs a second copy.
  T* take_staging(int64_t steps, Arena& arena) const { return arena.take<T>(steps, tags, may_be_partial ? 2 : 1); }

 private:
  template <class Scratch>
  int64_t bytes(int64_t rows, int64_t steps) const {
    Arena arena;
    take_staging(steps, arena);
    const Scratch scratch(tags, rows, arena);
    return static_cast<int64_t>(arena.used());
  }
};

/// What all tasks of a call share.
template <class T>
struct PosteriorCall {
  const Request<T>& request;
  const ScaledModel<T>& model;
  PosteriorMethod<T> method;
  double factor;       ///< The reduction's.
  double weight_unit;  ///< See MoveCounts.
  double* totals;      ///< For each sequence: its loss, or its log partition.
};

template <class T>
class PosteriorTask {
 public:
  /// `sums` is this task's part of Transition's gradient, with padded rows, or null.
  PosteriorTask(const PosteriorCall<T>& call, double* sums, T* lane_sums, double* log_work)
      : call_(call),
        request_(call.request),
        layout_(request_.layout),
        tags_(layout_.tags),
        stride_(call.model.padded_tags),
        sums_(sums),
        counts_{sums ? sums + kFirstMoveRow * stride_ : nullptr, call.weight_unit},
        lanes_counter_(call.model, counts_, lane_sums),
        log_work_(log_work) {}

  /// `next` is what this task will run after the group.
  void run(const Group& group, std::span<const Sequence> next, Arena arena) {
    next_ = next;
    T* staging = call_.method.take_staging(group.steps, arena);
    Member members[kMostGroupSize];
    for (size_t index = 0; index < group.sequences.size(); ++index) {
      const Sequence& sequence = group.sequences[index];
      members[index] = {&sequence, request_.weight_of(sequence.index, call_.factor), staging,
                        staging + group.steps * tags_};
      staging += sequence.steps * tags_;
    }
    const std::span<Member> all(members, group.sequences.size());

    for (Member& member : all) {
      if (layout_.labels && !member.sequence->partial) member.gold = gold_score(request_, *member.sequence);
    }
    if (layout_.may_be_unknown) solve(all, Paths::labelled, group.arrangement, arena);
    solve(all, Paths::all, group.arrangement, arena);
    for (const Member& member : all) deliver(member);
  }

  void finish() { lanes_counter_.flush(); }

 private:
  enum class Paths { all, labelled };

  struct Member {
    const Sequence* sequence;
    T weight;
    T* staging;
    T* labelled_staging;
    double gold = 0;  // The score of the labelled path, or log Z of the labelled paths.
    double log_partition = 0;
    T* marginals = nullptr;

    bool is_forbidden() const { return gold == -kInfinity<double>; }
  };

  struct ExactSteps {
    const Chain<T>& chain;
    int tags;
    int64_t count() const { return chain.steps; }
    double score(int64_t step, int tag) const { return chain.scores[step * tags + tag]; }
    void put(int64_t step, int tag, double marginal) const {
      chain.marginals[step * tags + tag] = static_cast<T>(chain.weight * marginal);
    }
  };

  Chain<T> chain_of(const Member& member, Paths paths) const {
    const Sequence& sequence = *member.sequence;
    const bool backward = request_.needs_backward();
    if (paths == Paths::all) {
      const bool in_place = request_.per_step && !sequence.has_holes();
      T* const marginals =
          in_place ? writable(request_.per_step, sequence.begin * tags_, member.staging) : member.staging;
      return {contiguous_rows(request_.emission, layout_, sequence, member.staging), backward ? marginals : nullptr,
              sequence.steps, member.weight};
    }
    for_each_step(layout_, sequence, [&](int64_t row, int64_t step) {
      T* const scores = member.labelled_staging + step * tags_;
      const int64_t label = layout_.labels[row];
      if (layout_.is_unknown(label)) return copy_in(request_.emission, row * tags_, tags_, scores);
      std::fill_n(scores, tags_, -kInfinity<T>);
      scores[label] = request_.emission[row * tags_ + label];
    });
    return {member.labelled_staging, backward ? member.labelled_staging : nullptr, sequence.steps, -member.weight};
  }

  void solve(std::span<Member> members, Paths paths, Arrangement arrangement, Arena arena) {
    Chain<T> chains[kMostGroupSize];
    Member* owners[kMostGroupSize];
    size_t count = 0;
    for (Member& member : members) {
      if (paths == Paths::labelled ? !member.sequence->partial : member.is_forbidden()) continue;
      owners[count] = &member;
      chains[count++] = chain_of(member, paths);
    }
    if (count > 0 && call_.model.peaks.usable) {
      arrangement == Arrangement::sequence_per_lane
          ? LanesPass<T>(call_.model, {chains, count}, arena)
                .run(lanes_counter_, coming_scores(request_.emission, tags_, next_))
          : solve_few({chains, count}, arena);
    }
    for (size_t index = 0; index < count; ++index) {
      Member& member = *owners[index];
      Chain<T>& chain = chains[index];
      if (!chain.stands) solve_exactly(chain = chain_of(member, paths), arena);
      (paths == Paths::all ? member.log_partition : member.gold) = chain.log_partition;
      if (paths == Paths::all) member.marginals = chain.marginals;
    }
  }

  // The longest come first, and are cut into pieces for as long as that works.
  void solve_few(std::span<Chain<T>> chains, Arena arena) const {
    for (; !chains.empty(); chains = chains.subspan(1)) {
      const int64_t steps = chains[0].steps;
      Arena uncut;
      const typename RowsPass<T>::Scratch scratch(tags_, steps, uncut);
      if (!PiecesPass<T>::run(call_.model, chains[0], counts_, arena, static_cast<int64_t>(uncut.used()),
                              [&](int64_t longest) { return call_.method.prefers_lanes(longest, steps); })) {
        return RowsPass<T>(call_.model, chains, arena).run(counts_);
      }
    }
  }

  // Either pass's scratch holds two arrays of T for each step, so it has room for one of doubles.
  HWY_NOINLINE void solve_exactly(Chain<T>& chain, Arena arena) const {
    chain.log_partition = LogDomain<Alone, T>{request_.transition, tags_}.posterior(
        ExactSteps{chain, tags_}, chain.marginals != nullptr, chain.weight, arena.take<double>(chain.steps, tags_),
        log_work_, counts_.sums, stride_);
  }

  void add_ends(const Member& member) const {
    const T* const last = member.marginals + (member.sequence->steps - 1) * tags_;
    for (int at = 0; at < tags_; at += kLanes<T>) {
      add_lanes_to<T>(load_up_to(member.marginals + at, member.sequence->steps * tags_ - at, T{0}),
                      sums_ + kStartRow * stride_ + at);
      add_lanes_to<T>(load_up_to(last + at, tags_ - at, T{0}), sums_ + kEndRow * stride_ + at);
    }
  }

  void deliver(const Member& member) const {
    const Sequence& sequence = *member.sequence;
    call_.totals[sequence.index] = layout_.labels ? loss_from(member.log_partition, member.gold) : member.log_partition;
    if (member.marginals) {
      for (int64_t at = 0; sequence.partial && at < sequence.steps * tags_; ++at)
        member.marginals[at] += member.labelled_staging[at];
      if (sums_) add_ends(member);
      if (layout_.labels && !sequence.partial)
        subtract_gold(layout_, sequence, member.weight, member.marginals, sums_, stride_);
    }
    if (request_.per_step) write_rows(sequence, member.marginals);
  }

  // Rows that are not live get zeros, and so do all if `rows` is null.
  void write_rows(const Sequence& sequence, const T* rows) const {
    const Floats<T> output = request_.per_step;
    const RowSpan owned = layout_.owned(sequence.index);
    int64_t unwritten = owned.begin;
    const auto skip_to = [&](int64_t row) {
      if (row > unwritten) fill_zeros(output, unwritten * tags_, (row - unwritten) * tags_);
    };
    if (rows && sequence.has_holes()) {
      for_each_step(layout_, sequence, [&](int64_t row, int64_t step) {
        skip_to(row);
        copy_out(rows + step * tags_, output, row * tags_, tags_);
        unwritten = row + 1;
      });
    } else if (rows) {
      skip_to(sequence.begin);
      commit(rows, output, sequence.begin * tags_, sequence.steps * tags_);
      unwritten = sequence.end;
    }
    skip_to(owned.end);
  }

  const PosteriorCall<T>& call_;
  const Request<T>& request_;
  const Layout& layout_;
  int tags_;
  int64_t stride_;
  double* sums_;
  MoveCounts counts_;
  LanesCounter<T> lanes_counter_;
  double* log_work_;
  std::span<const Sequence> next_;
};

OPDOCK_KERNELS_END
