// One long chain would leave most lanes idle, so it is cut into overlapping pieces, which take a lane each.
//
// A piece is swept as a chain of its own, so it starts and ends wrongly. But chains forget: after the overlap, its u
// points the same way as that of the piece before, and its r as that of the piece after. Both are tested at every
// joint, tag by tag. If they agree to rounding, each piece's own steps are those of the uncut sweep. If not, a wider
// overlap is tried, and then the chain is left uncut.
#pragma once

#include "cpu/lanes_pass.h"

OPDOCK_KERNELS_BEGIN

/// Piece k begins at step k * own. Its own steps lie between two overlaps; the chain's ends are their piece's too.
/// Only the last piece may be shorter, and it is never alone in its group.
struct Cut {
  int64_t overlap;
  int64_t own;
  int64_t pieces;

  int64_t length() const { return own + 2 * overlap; }
};

template <class T>
class PiecesPass {
 public:
  static bool may_cut(int tags, int64_t steps, int64_t overlap = kUsualOverlap) {
    return steps >= 2 * kL * overlap && tags <= kMostTagsInLanes;
  }

  /// Says whether the chain stands. If not, neither its scores nor `sums` have changed.
  /// `sums` is Transition's gradient, with padded rows, or null. See MoveCounts for `unit`.
  /// `is_worthwhile(longest)` says whether lanes that run for so many steps are faster than the uncut chain.
  /// `follow(first, end, marginals, sums)` is told of the steps in order, while their rows are in cache, and from 0
  /// again if the chain is cut anew. It may change their marginals and Transition's gradient, either of which may be
  /// null. If it returns false, the chain falls.
  template <class Worthwhile, class Follow>
  static bool run(const ScaledModel<T>& model, Chain<T>& chain, double* sums, double unit, Arena arena,
                  int64_t arena_bytes, const Worthwhile& is_worthwhile, const Follow& follow) {
    for (const int64_t overlap : {kUsualOverlap, 8 * kUsualOverlap}) {
      const Cut cut = cut_for(model, chain.steps, overlap, arena_bytes);
      if (cut.pieces == 0 || !is_worthwhile(ceil_div(cut.pieces, kL) * cut.length())) return false;
      const Outcome outcome = PiecesPass(model, chain, cut, sums, unit, arena).sweep(follow);
      if (outcome != Outcome::remembers) return chain.stands = outcome == Outcome::stands;
    }
    return false;
  }

 private:
  enum class Outcome { stands, falls, remembers };
  using Direction = std::array<T, kMostTagsInLanes>;

  static constexpr int kL = kLanes<T>;
  static constexpr int64_t kUsualOverlap = Guard<T>::kSingle ? 32 : 72;  // Enough if a step forgets two fifths.
  static constexpr int64_t kMostOverlapsOwned = 8;                       // A group of 8 tags then stays in L2.
  static constexpr double kRounding = Guard<T>::kSingle ? 0x1p-19 : 0x1p-47;

  struct Scratch {
    Scratch(const ScaledModel<T>& model, int64_t steps, Arena& arena)
        : sums(arena.take<double>(kFirstMoveRow + model.tags, model.padded_tags)),
          lane_sums(arena.take<T>(LanesCounter<T>::elements(model.tags))),
          marginals(arena.take<T>(steps, model.tags)) {}

    double* sums;  // This chain's part of Transition's gradient, until it is known to stand.
    T* lane_sums;
    T* marginals;  // Used if the chain's would overwrite its scores.
  };

  // No pieces, if the chain is too short to fill the lanes from the memory that it has.
  static Cut cut_for(const ScaledModel<T>& model, int64_t steps, int64_t overlap, int64_t arena_bytes) {
    if (!may_cut(model.tags, steps, overlap)) return {};
    const auto bytes_for = [&](int64_t length) {
      Arena arena;
      const Scratch own(model, steps, arena);
      const typename LanesPass<T>::Scratch lanes(model.tags, length, arena);
      return static_cast<int64_t>(arena.used());
    };
    const int64_t between = steps - 2 * overlap;
    for (int64_t groups = ceil_div(between, kL * kMostOverlapsOwned * overlap);; ++groups) {
      const int64_t own = ceil_div(between, groups * kL);
      if (own < overlap) return {};
      const Cut cut{overlap, own, ceil_div(between, own)};
      if (cut.pieces % kL != 1 && bytes_for(cut.length()) <= arena_bytes) return cut;
    }
  }

  PiecesPass(const ScaledModel<T>& model, Chain<T>& chain, Cut cut, double* sums, double unit, Arena arena)
      : model_(model),
        chain_(chain),
        cut_(cut),
        sums_(sums),
        scratch_(model, chain.steps, arena),
        lanes_arena_(arena),
        marginals_(chain.marginals == chain.scores ? scratch_.marginals : chain.marginals),
        counter_(model, {sums ? scratch_.sums + kFirstMoveRow * model.padded_tags : nullptr, unit},
                 scratch_.lane_sums) {}

  template <class Follow>
  HWY_NOINLINE Outcome sweep(const Follow& follow) {
    const int64_t sums_size = int64_t{kFirstMoveRow + model_.tags} * model_.padded_tags;
    std::fill_n(scratch_.sums, sums_size, 0.0);
    for (int64_t first_piece = 0, first = 0; first_piece < cut_.pieces; first_piece += kL) {
      if (const Outcome outcome = sweep_group(first_piece); outcome != Outcome::stands) return outcome;
      const int64_t end = first_piece + kL < cut_.pieces ? (first_piece + kL) * cut_.own + cut_.overlap : chain_.steps;
      if (!follow(first, end, marginals_ ? marginals_ + first * model_.tags : nullptr, sums_ ? scratch_.sums : nullptr))
        return Outcome::falls;
      first = end;
    }
    counter_.flush();
    for (int64_t at = 0; sums_ && at < sums_size; ++at) sums_[at] += scratch_.sums[at];
    if (marginals_ != chain_.marginals) std::copy_n(marginals_, chain_.steps * model_.tags, chain_.marginals);
    chain_.log_partition = log_partition_;
    return Outcome::stands;
  }

  Outcome sweep_group(int64_t first_piece) {
    Chain<T> all[kL];
    const std::span<Chain<T>> pieces(all, lesser<int64_t>(kL, cut_.pieces - first_piece));
    ComingRows next_scores(model_.tags * int64_t{sizeof(T)});
    for (size_t lane = 0; lane < pieces.size(); ++lane) {
      pieces[lane] = piece(first_piece + lane);
      if (const int64_t next = first_piece + kL + lane; next < cut_.pieces)
        next_scores.add(piece(next).scores, piece(next).steps);
    }
    const bool has_start = first_piece == 0;
    const bool has_end = first_piece + kL >= cut_.pieces;
    const int64_t own_end = cut_.overlap + cut_.own;

    LanesPass<T> pass(model_, pieces, lanes_arena_);
    const auto shifts_before = pass.exponentiate(0, cut_.overlap);
    const auto shifts_through = pass.exponentiate(cut_.overlap, own_end);
    pass.exponentiate(own_end, pieces[0].steps);
    const bool raised = pass.forward(pass.coming_marginals());
    const auto all_stand = [&] { return std::ranges::all_of(pieces, &Chain<T>::stands); };
    // Judging raised states takes a backward sweep of all the pieces.
    if (!all_stand() || (raised && !marginals_)) return Outcome::falls;
    if (!joints_agree(pass.u(cut_.overlap - 1), pass.u(own_end - 1), pieces.size(), has_start, last_u_))
      return Outcome::remembers;

    const auto before = pass.log_masses(cut_.overlap, shifts_before);
    const auto through = pass.log_masses(own_end, shifts_through);
    for (size_t lane = 0; lane < pieces.size(); ++lane) {
      log_partition_ += (has_end && lane + 1 == pieces.size() ? pieces[lane].log_partition : through[lane]) -
                        (has_start && lane == 0 ? 0 : before[lane]);
    }
    if (!marginals_) return Outcome::stands;

    raised_mass_ += pass.backward(raised, counter_, next_scores);
    if (!all_stand() || !(raised_mass_ <= Guard<T>::kMostRaisedMass)) return Outcome::falls;
    if (!joints_agree(pass.r(cut_.overlap), pass.r(own_end), pieces.size(), has_start, last_r_))
      return Outcome::remembers;

    pass.deliver(counter_, cut_.overlap, own_end, [](size_t /*lane*/) { return true; });
    if (has_start) pass.deliver(counter_, 0, cut_.overlap, [](size_t lane) { return lane == 0; });
    if (has_end) pass.deliver(counter_, own_end, cut_.length(), [&](size_t lane) { return lane + 1 == pieces.size(); });
    return Outcome::stands;
  }

  Chain<T> piece(int64_t index) const {
    const int64_t begin = index * cut_.own;
    return {chain_.scores + begin * model_.tags, marginals_ ? marginals_ + begin * model_.tags : nullptr,
            lesser(cut_.length(), chain_.steps - begin), chain_.weight};
  }

  // Each lane of `entering` is compared with the lane before in `leaving`, which `last` carries between groups.
  bool joints_agree(const T* entering, const T* leaving, size_t lanes, bool has_start, Direction& last) const {
    for (size_t lane = 0; lane < lanes; ++lane) {
      if (!(has_start && lane == 0) && !point_the_same_way(last, direction_in(entering, lane))) return false;
      last = direction_in(leaving, lane);
    }
    return true;
  }

  Direction direction_in(const T* row, size_t lane) const {
    Direction direction{};
    for (int tag = 0; tag < model_.tags; ++tag) direction[tag] = row[tag * kL + lane];
    return direction;
  }

  // The smallest entries count as much as the largest, since they may matter later.
  bool point_the_same_way(const Direction& first, const Direction& second) const {
    const auto largest = std::max_element(first.begin(), first.begin() + model_.tags) - first.begin();
    const double ratio = static_cast<double>(first[largest]) / second[largest];
    const double flushed = 2 * greater(ratio, 1.0) * std::numeric_limits<T>::min();
    for (int tag = 0; tag < model_.tags; ++tag) {
      if (!(std::abs(first[tag] - ratio * second[tag]) <= kRounding * first[tag] + flushed)) return false;
    }
    return std::isfinite(ratio);
  }

  const ScaledModel<T>& model_;
  Chain<T>& chain_;
  Cut cut_;
  double* sums_;
  Scratch scratch_;
  Arena lanes_arena_;
  T* marginals_;
  LanesCounter<T> counter_;
  Direction last_u_{};
  Direction last_r_{};
  double log_partition_ = 0;
  double raised_mass_ = 0;
};

OPDOCK_KERNELS_END
