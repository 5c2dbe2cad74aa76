// The paths after the best one, from a single Viterbi pass.
//
// Read from its end, every path follows an earlier one, takes another tag at one step, and follows the back-pointers
// from there. What that turn costs is known from Viterbi's scores. So each path found keeps its cheapest turn not yet
// taken, and the next path is the cheapest of those. It takes O(n T D) time after Viterbi, and O(n) memory.
//
// A Lattice has steps(), row(step), best(step), back(step, tag), move(from, to), and may_turn(), which can spare a
// step the search by saying that at most one tag reaches a score.
#pragma once

#include "decoding.h"

OPDOCK_KERNELS_BEGIN

struct Turn {
  double cost;    ///< Beyond the path that it leaves. Infinite if there is no such turn.
  int64_t order;  ///< Among turns from one path that cost the same.

  // Ties go to the lower tag at the last step that differs. So turns to a lower tag come first, the latest first,
  // and then turns to a higher tag, the earliest first.
  OPDOCK_KERNEL_INLINE static int64_t order_of(int64_t step, int tag, int usual_tag) {
    return (tag < usual_tag ? -step - 1 : step) * kMostTags + tag;
  }
  OPDOCK_KERNEL_INLINE int tag() const { return static_cast<int>(order & (kMostTags - 1)); }
  OPDOCK_KERNEL_INLINE int64_t step() const { return order < 0 ? -(order - tag()) / kMostTags - 1 : order / kMostTags; }
  OPDOCK_KERNEL_INLINE bool precedes(const Turn& other) const {
    return cost != other.cost ? cost < other.cost : order < other.order;
  }
};

struct FoundPath {
  double cost;  ///< Below the best path's score.
  int parent;
  int64_t order;       ///< Of the turn that left the parent.
  int64_t free_steps;  ///< It can turn only before its own turn.
  Turn next;
};

template <class Team, class T, class Lattice>
class NextBest {
 public:
  /// `found` has room for all paths of one sequence.
  OPDOCK_KERNEL_INLINE NextBest(const Decoding<T>& decoding, const Lattice& lattice, FoundPath* found)
      : decoding_(decoding), lattice_(lattice), found_(found) {}

  /// The best path must be in the output already. The whole team calls it.
  OPDOCK_KERNEL_INLINE void run(int64_t sequence, double best_score) const {
    constexpr Turn kNoTurnYet{-1, 0};
    record(0, {0, -1, 0, lattice_.steps(), cheapest_turn(0, lattice_.steps(), kNoTurnYet)});
    for (int rank = 1; rank < decoding_.count; ++rank) {
      int parent = 0;
      for (int other = 1; other < rank; ++other) parent = comes_first(other, parent) ? other : parent;
      FoundPath left = found_[parent];
      const Turn turn = left.next;
      if (turn.cost == kInfinity<double>) return;

      follow(parent, turn, rank);
      if (Team::rank() == 0)
        decoding_.scores[sequence * decoding_.count + rank] = static_cast<T>(best_score - (left.cost + turn.cost));
      if (rank + 1 == decoding_.count) return;
      left.next = cheapest_turn(parent, left.free_steps, turn);
      record(parent, left);
      record(rank,
             {left.cost + turn.cost, parent, turn.order, turn.step(), cheapest_turn(rank, turn.step(), kNoTurnYet)});
    }
  }

 private:
  OPDOCK_KERNEL_INLINE int64_t& tag_of(int rank, int64_t step) const {
    return decoding_.paths[rank * decoding_.layout.rows + lattice_.row(step)];
  }

  OPDOCK_KERNEL_INLINE void record(int rank, const FoundPath& path) const {
    Team::sync();
    if (Team::rank() == 0) found_[rank] = path;
    Team::sync();
  }

  // Whether the next turn from path a gives a path before that from path b.
  OPDOCK_KERNEL_INLINE bool comes_first(int a, int b) const {
    const double cost_a = found_[a].cost + found_[a].next.cost;
    const double cost_b = found_[b].cost + found_[b].next.cost;
    if (cost_a != cost_b) return cost_a < cost_b;
    // They part where they leave their last common ancestor.
    int64_t order_a = found_[a].next.order;
    int64_t order_b = found_[b].next.order;
    while (a != b) {
      int& later = a > b ? a : b;
      (a > b ? order_a : order_b) = found_[later].order;
      later = found_[later].parent;
    }
    return order_a < order_b;
  }

  OPDOCK_KERNEL_INLINE void follow(int parent, Turn turn, int rank) const {
    for (int64_t step = turn.step() + 1 + Team::rank(); step < lattice_.steps(); step += Team::size())
      tag_of(rank, step) = tag_of(parent, step);
    if (Team::rank() == 0) {
      int tag = turn.tag();
      for (int64_t step = turn.step(); step > 0; --step)
        tag = lattice_.back(step, static_cast<int>(tag_of(rank, step) = tag));
      tag_of(rank, 0) = tag;
    }
    Team::sync();
  }

  // The first turn from a path that comes after `taken`.
  OPDOCK_KERNEL_INLINE Turn cheapest_turn(int rank, int64_t free_steps, Turn taken) const {
    Turn cheapest{kInfinity<double>, INT64_MIN};
    for (int64_t step = Team::rank(); step < free_steps; step += Team::size()) {
      const T* const best = lattice_.best(step);
      const int usual = static_cast<int>(tag_of(rank, step));
      const int next = step + 1 < lattice_.steps() ? static_cast<int>(tag_of(rank, step + 1)) : -1;
      const auto score = [&](int tag) -> T {
        return best[tag] + (next < 0 ? decoding_.score(kEndRow, tag) : lattice_.move(tag, next));
      };
      const double usual_score = score(usual);
      if (next >= 0 && !lattice_.may_turn(best, next, usual_score - cheapest.cost)) continue;
      for (int tag = 0; tag < decoding_.layout.tags; ++tag) {
        const Turn turn{usual_score - score(tag), Turn::order_of(step, tag, usual)};
        if (tag != usual && turn.precedes(cheapest) && taken.precedes(turn)) cheapest = turn;
      }
    }
    const double least = -Team::largest(-cheapest.cost);
    if (least == kInfinity<double>) return {least, 0};
    const double order =
        -Team::largest(cheapest.cost == least ? -static_cast<double>(cheapest.order) : -kInfinity<double>);
    return {least, static_cast<int64_t>(order)};
  }

  const Decoding<T>& decoding_;
  const Lattice& lattice_;
  FoundPath* found_;
};

OPDOCK_KERNELS_END
