// Copies rows between a tensor and the layouts that row_sweep.h reads.
#pragma once

#include <opdock/sdk/cpu/convert.h>
#include <opdock/sdk/cpu/row_lookahead.h>
#include <opdock/sdk/cpu/transpose.h>

OPDOCK_SDK_BEGIN
namespace detail {

/// Neighbouring rows of a tensor, with `inner` between the elements of each. Once staged, they are in groups of one row
/// to a lane, and each group has its `size` vectors one after another.
struct Band {
  int64_t first_row;
  int64_t rows;
  int64_t size;
  int64_t inner;
};

/// Calls whole(place in the tensor, place when staged, groups) for groups whose rows are neighbours in memory, and
/// single(place in the tensor, place when staged) for each other row.
template <class T, class Whole, class Single>
HWY_INLINE void for_each_part(const Band& band, const Whole& whole, const Single& single) {
  const bool moves_vectors = band.inner > 1 || band.size >= Transposer<T>::kSide;
  for (int64_t done = 0; done < band.rows;) {
    const int64_t row = band.first_row + done;
    const int64_t column = band.inner == 1 ? 0 : row % band.inner;
    const int64_t start = (row - column) * band.size + column;
    const int64_t lane = done % kLanes<T>;
    const int64_t groups = lesser(band.rows - done, band.inner == 1 ? band.rows : band.inner - column) / kLanes<T>;
    if (moves_vectors && lane == 0 && groups > 0) {
      whole(start, done * band.size, groups);
      done += groups * kLanes<T>;
    } else {
      single(start, (done - lane) * band.size + lane);
      ++done;
    }
  }
}

/// `scratch` holds as much as the band does.
template <class T>
[[gnu::noinline]] void stage_band(Floats<T> from, const Band band, T* staged, T* scratch, Fetch fetch) {
  const int64_t group_size = band.size * kLanes<T>;
  // The lanes past the last row are computed too, and junk there could be slow.
  if (band.rows % kLanes<T> != 0) std::fill_n(staged + band.rows / kLanes<T> * group_size, group_size, T{0});
  const auto whole = [&](int64_t start, int64_t place, int64_t groups) OPDOCK_INLINE_LAMBDA {
    if (band.inner == 1) {
      const T* const rows = readable(from, start, groups * group_size, scratch);
      for (int64_t group = 0, at = 0; group < groups; ++group, at += group_size)
        Transposer<T>::rows_into_lanes(rows + at, band.size, staged + place + at, fetch.of_group(group));
      return;
    }
    for (int64_t element = 0; element < band.size; ++element) {
      const T* const run = readable(from, start + element * band.inner, groups * kLanes<T>, scratch);
      for (int64_t group = 0; group < groups; ++group)
        store(load(run + group * kLanes<T>), staged + place + group * group_size + element * kLanes<T>);
    }
  };
  for_each_part<T>(band, whole, [&](int64_t start, int64_t place) {
    for (int64_t element = 0; element < band.size; ++element)
      staged[place + element * kLanes<T>] = from[start + element * band.inner];
  });
}

template <class T>
[[gnu::noinline]] void unstage_band(const T* staged, const Band band, Floats<T> to, T* scratch, Fetch fetch) {
  const int64_t group_size = band.size * kLanes<T>;
  const auto whole = [&](int64_t start, int64_t place, int64_t groups) OPDOCK_INLINE_LAMBDA {
    if (band.inner == 1) {
      T* const rows = writable(to, start, scratch);
      for (int64_t group = 0, at = 0; group < groups; ++group, at += group_size)
        Transposer<T>::rows_out_of_lanes(staged + place + at, band.size, rows + at, fetch.of_group(group));
      return commit(rows, to, start, groups * group_size);
    }
    for (int64_t element = 0; element < band.size; ++element) {
      T* const run = writable(to, start + element * band.inner, scratch);
      for (int64_t group = 0; group < groups; ++group)
        store(load(staged + place + group * group_size + element * kLanes<T>), run + group * kLanes<T>);
      commit(run, to, start + element * band.inner, groups * kLanes<T>);
    }
  };
  for_each_part<T>(band, whole, [&](int64_t start, int64_t place) {
    for (int64_t element = 0; element < band.size; ++element)
      to.set(start + element * band.inner, staged[place + element * kLanes<T>]);
  });
}

template <class T>
[[gnu::noinline]] void stage_row(Floats<T> from, int64_t start, int64_t size, int64_t inner, T* staged) {
  if (inner == 1) return copy_in(from, start, size, staged);
  for (int64_t element = 0; element < size; ++element) staged[element] = from[start + element * inner];
}

template <class T>
[[gnu::noinline]] void unstage_row(const T* staged, Floats<T> to, int64_t start, int64_t size, int64_t inner) {
  if (inner == 1) return copy_out(staged, to, start, size);
  for (int64_t element = 0; element < size; ++element) to.set(start + element * inner, staged[element]);
}

}  // namespace detail
OPDOCK_SDK_END
