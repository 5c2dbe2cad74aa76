// Transition, in the form that scaling.h describes. It is made once a call.
#pragma once

#include <opdock/sdk/cpu/convert.h>
#include <opdock/sdk/cpu/math.h>

#include "cpu/tiles.h"
#include "layout.h"
#include "scaling.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct ScaledModel {
  int tags;
  int padded_tags;
  Peaks<T> peaks{};
  T* start_bias;  ///< These three are padded with -inf.
  T* end_bias;
  T* move_bias;
  Panels<T> moves;  ///< W, padded with ones, which never fall below the floor.
  Panels<T> reversed_moves;

  ScaledModel(int tag_count, Arena& arena)
      : tags(tag_count),
        padded_tags(static_cast<int>(round_up(tags, kLanes<T>))),
        start_bias(arena.take<T>(padded_tags)),
        end_bias(arena.take<T>(padded_tags)),
        move_bias(arena.take<T>(padded_tags)),
        moves(take_matrix(arena)),
        reversed_moves(take_matrix(arena)),
        column_peaks_(arena.take<T>(padded_tags)),
        remainders_(arena.take<T>(padded_tags)) {}

  void fill(Floats<T> transition) {
    bool sound = read_row(transition, kStartRow, start_bias);
    sound &= read_row(transition, kEndRow, end_bias);
    std::fill_n(column_peaks_, padded_tags, -kInfinity<T>);
    for (int from = 0; from < tags; ++from) {
      sound &= read_row(transition, kFirstMoveRow + from, move_bias);
      for (int to = 0; to < padded_tags; to += kLanes<T>) {
        store(load(move_bias + to), moves.at(from, to));
        store(hn::Max(load(column_peaks_ + to), load(move_bias + to)), column_peaks_ + to);
      }
    }
    std::copy_n(column_peaks_, padded_tags, move_bias);
    peaks = {centre(start_bias), centre(end_bias), centre(move_bias), false};
    peaks.usable = sound && is_usable_peak(peaks.start) && is_usable_peak(peaks.end) && is_usable_peak(peaks.move);
    if (peaks.usable) exponentiate_moves();
  }

 private:
  Panels<T> take_matrix(Arena& arena) const {
    constexpr int kWidth = Panels<T>::kWidth;
    if (tags <= kMostTagsInLanes) return Panels<T>::row_major(arena.take<T>(tags, padded_tags), padded_tags);
    return {arena.take<T>(tags, round_up(tags, kWidth)), kWidth, int64_t{tags} * kWidth};
  }

  // Returns false for a NaN, which a maximum could swallow.
  bool read_row(Floats<T> transition, int row, T* to) const {
    store(splat(-kInfinity<T>), to + padded_tags - kLanes<T>);
    copy_in(transition, int64_t{row} * tags, tags, to);
    bool sound = true;
    for (int at = 0; at < padded_tags; at += kLanes<T>) sound &= hn::AllTrue(kTag<T>, load(to + at) == load(to + at));
    return sound;
  }

  T centre(T* scores) const {
    const T peak = *std::max_element(scores, scores + tags);
    for (int at = 0; at < padded_tags; at += kLanes<T>) store(load(scores + at) - splat(peak), scores + at);
    return peak;
  }

  void exponentiate_moves() {
    for (int to = 0; to < padded_tags; ++to) remainders_[to] = bias_remainder(column_peaks_[to], peaks.move);
    for (int to = 0; to < padded_tags; to += kLanes<T>) {
      const Vec<T> peak = load(column_peaks_ + to);
      const auto closed = peak == splat(-kInfinity<T>);
      for (int from = 0; from < tags; ++from) {
        const Vec<T> rest = load(moves.at(from, to)) - peak + load(remainders_ + to);
        store(bounded_exp(hn::IfThenZeroElse(closed, rest)), moves.at(from, to));
      }
    }
    for (int first = 0; first < padded_tags; first += kLanes<T>) {
      for (int to = 0; to < tags; ++to) {
        T* const column = reversed_moves.at(to, first);
        const T* const source = moves.at(0, to);
        for (int lane = 0; lane < kLanes<T>; ++lane)
          column[lane] = first + lane < tags ? source[(first + lane) * moves.row_stride] : 0;
      }
    }
  }

  T* column_peaks_;
  T* remainders_;
};

OPDOCK_KERNELS_END
