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

  /// A group's tiles share each panel that is fetched. Once panels come from beyond L2, that outweighs keeping a
  /// group's rows there.
  int rows_group_size() const { return tags > 256 ? kMostGroupSize : kTileRows; }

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
    bool is_settled = false;

    bool is_forbidden() const { return gold == -kInfinity<double>; }
    void take(const Chain<T>& solved, Paths paths) {
      (paths == Paths::all ? log_partition : gold) = solved.log_partition;
      if (paths == Paths::all) marginals = solved.marginals;
    }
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

  bool is_fully_labelled(const Member& member) const { return layout_.labels && !member.sequence->partial; }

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
    // The longest come first, and are cut into pieces for as long as that works.
    bool cutting = arrangement == Arrangement::tag_per_lane && call_.model.peaks.usable;
    for (Member& member : members) {
      if (paths == Paths::labelled ? !member.sequence->partial : member.is_forbidden()) continue;
      cutting =
          cutting && PiecesPass<T>::may_cut(tags_, member.sequence->steps) && solve_in_pieces(member, paths, arena);
      if (cutting) continue;
      if (is_fully_labelled(member)) member.gold = gold_score(request_, Stretch::all_of(*member.sequence));
      if (member.is_forbidden()) continue;
      owners[count] = &member;
      chains[count++] = chain_of(member, paths);
    }
    if (count > 0 && call_.model.peaks.usable) {
      arrangement == Arrangement::sequence_per_lane
          ? LanesPass<T>(call_.model, {chains, count}, arena)
                .run(lanes_counter_, coming_scores(request_.emission, tags_, next_))
          : RowsPass<T>(call_.model, {chains, count}, arena).run(counts_);
    }
    for (size_t index = 0; index < count; ++index) {
      Member& member = *owners[index];
      Chain<T>& chain = chains[index];
      if (!chain.stands) solve_exactly(chain = chain_of(member, paths), arena);
      member.take(chain, paths);
    }
  }

  // The labelled path is followed as the pieces are done, which saves a long sequence two trips through memory.
  HWY_NOINLINE bool solve_in_pieces(Member& member, Paths paths, Arena arena) const {
    const Sequence& sequence = *member.sequence;
    double gold = 0;
    int64_t next_row = 0;
    const auto follow = [&](int64_t first, int64_t end, T* marginals, double* sums) {
      if (!is_fully_labelled(member)) return true;
      const Stretch stretch = Stretch::from(first == 0 ? sequence.begin : next_row, end - first, layout_, sequence);
      next_row = stretch.rows.end;
      gold = (first == 0 ? 0 : gold) + gold_score(request_, stretch);
      if (marginals) settle(member, stretch, marginals, sums);
      return gold != -kInfinity<double>;
    };
    const auto is_worthwhile = [&](int64_t longest) { return call_.method.prefers_lanes(longest, sequence.steps); };
    Arena uncut;
    const typename RowsPass<T>::Scratch scratch(tags_, sequence.steps, uncut);
    Chain<T> chain = chain_of(member, paths);
    if (!PiecesPass<T>::run(call_.model, chain, sums_, call_.weight_unit, arena, static_cast<int64_t>(uncut.used()),
                            is_worthwhile, follow))
      return false;
    member.take(chain, paths);
    member.is_settled = is_fully_labelled(member);
    if (member.is_settled) member.gold = gold;
    return true;
  }

  // Either pass's scratch holds two arrays of T for each step, so it has room for one of doubles.
  HWY_NOINLINE void solve_exactly(Chain<T>& chain, Arena arena) const {
    chain.log_partition = LogDomain<Alone, T>{request_.transition, tags_}.posterior(
        ExactSteps{chain, tags_}, chain.marginals != nullptr, chain.weight, arena.take<double>(chain.steps, tags_),
        log_work_, counts_.sums, stride_);
  }

  // Counts the start and the end from the stretch's marginals, and takes the labelled path from both gradients.
  void settle(const Member& member, const Stretch& stretch, T* marginals, double* sums) const {
    const int64_t size = stretch.rows.steps * tags_;
    const auto count = [&](int64_t first, int64_t sums_row) {
      for (int at = 0; at < tags_; at += kLanes<T>)
        add_lanes_to<T>(load_up_to(marginals + first + at, size - first - at, T{0}), sums + sums_row * stride_ + at);
    };
    if (sums && stretch.from_row == kStartRow) count(0, kStartRow);
    if (sums && stretch.is_last) count(size - tags_, kEndRow);
    if (is_fully_labelled(member)) subtract_gold(layout_, stretch, member.weight, marginals, sums, stride_);
  }

  void deliver(const Member& member) const {
    const Sequence& sequence = *member.sequence;
    call_.totals[sequence.index] = layout_.labels ? loss_from(member.log_partition, member.gold) : member.log_partition;
    if (member.marginals && !member.is_settled) {
      for (int64_t at = 0; sequence.partial && at < sequence.steps * tags_; ++at)
        member.marginals[at] += member.labelled_staging[at];
      settle(member, Stretch::all_of(sequence), member.marginals, sums_);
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
