// Fetches the coming rows into the cache while the present ones are computed.
//
// Rows are swept several times, and only one sweep of each array waits for memory. So the sweeps take turns: each
// fetches a part of one array, a little for every vector, and the memory is busy all the time.
#pragma once

#include <opdock/sdk/cpu/vector.h>

#include <span>

OPDOCK_SDK_BEGIN
namespace detail {

/// What one sweep fetches. Its steps are in bytes.
struct Fetch {
  const void* first;
  int64_t group_step;
  int64_t vector_step;

  /// For a sweep that has no turn. It stays on a line that is cached.
  HWY_INLINE static Fetch idle(const void* cached) { return {cached, 0, 0}; }

  HWY_INLINE Fetch moved_by(int64_t bytes) const {
    return {static_cast<const char*>(first) + (vector_step == 0 ? 0 : bytes), group_step, vector_step};
  }
  HWY_INLINE Fetch of_group(int64_t group) const {
    return {static_cast<const char*>(first) + group * group_step, group_step, vector_step};
  }
  HWY_INLINE void at(int64_t vector) const {
    __builtin_prefetch(static_cast<const char*>(first) + vector * vector_step);
  }
};

/// Shares `arrays` among `turns`, for bands of `width` rows, each of `size` elements that are `inner` apart.
template <class T>
[[gnu::noinline]] void share_fetches(std::span<const T* const> arrays, std::span<Fetch* const> turns, int64_t width,
                                     int64_t size, int64_t inner) {
  constexpr int64_t kVectorBytes = sizeof(T) * kLanes<T>;
  const int64_t count = std::ssize(arrays);
  for (int64_t turn = 0; count > 0 && turn < std::ssize(turns); ++turn) {
    const int64_t parts = ceil_div(std::ssize(turns) - turn % count, count);
    const int64_t step = ceil_div(kVectorBytes, parts);
    const int64_t group_bytes = size * static_cast<int64_t>(width > 1 ? kVectorBytes : sizeof(T));
    const int64_t part_bytes = inner > 1 ? width / kLanes<T> * step : group_bytes / parts;
    const Fetch whole = inner > 1 ? Fetch{arrays[turn % count], step, inner * static_cast<int64_t>(sizeof(T))}
                                  : Fetch{arrays[turn % count], group_bytes, step};
    *turns[turn] = whole.moved_by(turn / count * part_bytes);
  }
}

}  // namespace detail
OPDOCK_SDK_END
