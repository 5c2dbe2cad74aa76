// Copies rows between a tensor and the layouts that row_sweep.h reads.
#pragma once

#include <opdock/sdk/cpu/convert.h>
#include <opdock/sdk/cpu/transpose.h>

OPDOCK_SDK_BEGIN
namespace detail {

/// Neighbouring rows of a tensor, with `inner` between the elements of each.
struct Band {
  int64_t first_row;
  int64_t rows;
  int64_t size;
  int64_t inner;
  int64_t width;  ///< Once staged, element k of row r is at k * width + r.

  /// Calls move(place in the tensor, place when staged, count) for each run that is contiguous in both.
  template <class Move>
  HWY_INLINE void for_each_run(const Move& move) const {
    for (int64_t done = 0, count = 0; done < rows; done += count) {
      const int64_t row = first_row + done;
      count = lesser(rows - done, inner - row % inner);
      const int64_t start = row / inner * size * inner + row % inner;
      for (int64_t element = 0; element < size; ++element) move(start + element * inner, element * width + done, count);
    }
  }

  template <class Element>
  HWY_INLINE void split(Element* flat, Run<Element> (&runs)[kLanes<std::remove_const_t<Element>>]) const {
    for (int64_t row = 0; row < rows; ++row) runs[row] = {flat + row * size, size};
  }
};

/// If `inner` is 1, the band is one vector wide, and `scratch` holds as much as it does.
template <class T>
[[gnu::noinline]] void stage_band(Floats<T> from, const Band& band, T* staged, T* scratch) {
  if (band.inner == 1) {
    Run<const T> runs[kLanes<T>];
    band.split(readable(from, band.first_row * band.size, band.rows * band.size, scratch), runs);
    return Transposer<T>::into_lanes(runs, band.size, staged);
  }
  // The lanes past the last row are computed too, and junk there could be slow.
  if (band.rows % kLanes<T> != 0) std::fill_n(staged, band.size * band.width, T{0});
  band.for_each_run([&](int64_t start, int64_t place, int64_t count) { copy_in(from, start, count, staged + place); });
}

template <class T>
[[gnu::noinline]] void unstage_band(const T* staged, const Band& band, Floats<T> to, T* scratch) {
  if (band.inner == 1) {
    T* const flat = writable(to, band.first_row * band.size, scratch);
    Run<T> runs[kLanes<T>];
    band.split(flat, runs);
    Transposer<T>::out_of_lanes(staged, band.size, runs);
    return commit(flat, to, band.first_row * band.size, band.rows * band.size);
  }
  band.for_each_run([&](int64_t start, int64_t place, int64_t count) { copy_out(staged + place, to, start, count); });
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
