// Transition, as the scaled method needs it. It is made once a call.
#pragma once

#include "cpu/arrangement.h"
#include "cpu/scaled_steps.h"
#include "cpu/tiles.h"
#include "layout.h"

OPDOCK_KERNELS_BEGIN

template <class T>
struct ScaledModel {
  int tags;
  int padded_tags;
  Peaks<T> peaks{};
  T* start;  ///< These two are weights, and are padded with zeros.
  T* end;
  T* rounders;      ///< Each tag's ColumnScale, for scaled_exp().
  Panels<T> moves;  ///< W, padded with ones, which never fall below the floor.
  Panels<T> reversed_moves;

  ScaledModel(int tag_count, Arena& arena)
      : tags(tag_count),
        padded_tags(static_cast<int>(round_up(tags, kLanes<T>))),
        start(arena.take<T>(padded_tags)),
        end(arena.take<T>(padded_tags)),
        rounders(arena.take<T>(padded_tags)),
        moves(Panels<T>::take(tags, tags <= kMostTagsInLanes, arena)),
        reversed_moves(Panels<T>::take(tags, tags <= kMostTagsInLanes, arena)),
        column_peaks_(arena.take<T>(padded_tags)),
        remainders_(arena.take<T>(padded_tags)) {}

  void fill(Floats<T> transition) {
    auto sound = hn::FirstN(kTag<T>, kLanes<T>);  // A maximum could swallow a NaN.
    const auto read_row = [&](int row, const auto& keep) OPDOCK_INLINE_LAMBDA {
      for_each_in_row(transition, row, tags, remainders_, [&](int at, Vec<T> scores) OPDOCK_INLINE_LAMBDA {
        sound = hn::And(sound, scores == scores);
        keep(at, scores);
      });
    };
    read_row(kStartRow, [&](int at, Vec<T> scores) { store(scores, start + at); });
    read_row(kEndRow, [&](int at, Vec<T> scores) { store(scores, end + at); });
    for (int from = 0; from < tags; ++from) {
      read_row(kFirstMoveRow + from, [&](int at, Vec<T> scores) {
        store(scores, moves.at(from, at));
        store(from == 0 ? scores : hn::Max(load(column_peaks_ + at), scores), column_peaks_ + at);
      });
    }
    peaks = {peak_of(start), peak_of(end), peak_of(column_peaks_), false};
    peaks.usable = hn::AllTrue(kTag<T>, sound) && is_usable_peak(peaks.start) && is_usable_peak(peaks.end) &&
                   is_usable_peak(peaks.move);
    if (!peaks.usable) return;
    for (int at = 0; at < padded_tags; at += kLanes<T>) {
      store(bounded_exp(load(start + at) - splat(peaks.start)), start + at);
      store(bounded_exp(load(end + at) - splat(peaks.end)), end + at);
    }
    exponentiate_moves();
    transpose(moves, tags, T{0}, reversed_moves);
  }

 private:
  T peak_of(const T* scores) const { return *std::max_element(scores, scores + tags); }

  void exponentiate_moves() {
    std::fill_n(rounders, padded_tags, -kInfinity<T>);
    std::fill_n(remainders_, padded_tags, T{0});
    for (int to = 0; to < tags; ++to) {
      const ColumnScale<T> scale(column_peaks_[to], peaks.move);
      rounders[to] = rounder_for(scale.exponent);
      remainders_[to] = scale.remainder;
    }
    for (int to = 0; to < padded_tags; to += kLanes<T>) {
      const Vec<T> peak = load(column_peaks_ + to);
      const auto closed = load(rounders + to) == splat(-kInfinity<T>);
      for (int from = 0; from < tags; ++from) {
        const Vec<T> rest = load(moves.at(from, to)) - peak + load(remainders_ + to);
        store(bounded_exp(hn::IfThenZeroElse(closed, rest)), moves.at(from, to));
      }
    }
  }

  T* column_peaks_;
  T* remainders_;
};

OPDOCK_KERNELS_END
