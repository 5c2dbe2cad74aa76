// A pass in lanes touches memory only at its start and its end. So that the memory works in between too, each of its
// steps fetches a row of each sequence that will be needed next.
#pragma once

#include "cpu/groups.h"

OPDOCK_KERNELS_BEGIN

class ComingRows {
 public:
  explicit ComingRows(int64_t row_bytes) : row_bytes_(row_bytes) {}

  /// The longest first.
  void add(const void* rows, int64_t count) {
    runs_[count_++] = {static_cast<const std::byte*>(rows), static_cast<size_t>(count * row_bytes_)};
  }
  bool empty() const { return count_ == 0; }

  HWY_INLINE void fetch_next() {
    constexpr int64_t kLineBytes = 64;
    constexpr int kIntoL2 = 2;
    for (wanted_ += row_bytes_; count_ > 0 && fetched_ < wanted_; fetched_ += kLineBytes) {
      while (count_ > 0 && runs_[count_ - 1].size() <= static_cast<size_t>(fetched_)) --count_;
      for (int run = 0; run < count_; ++run) __builtin_prefetch(runs_[run].data() + fetched_, 0, kIntoL2);
    }
  }

 private:
  int64_t row_bytes_;
  std::span<const std::byte> runs_[kMostGroupSize];
  int count_ = 0;
  int64_t wanted_ = 0;
  int64_t fetched_ = 0;
};

template <class T>
ComingRows coming_scores(Floats<T> emission, int tags, std::span<const Sequence> sequences) {
  const int64_t row_bytes = tags * static_cast<int64_t>(emission.is_native() ? sizeof(T) : sizeof(uint16_t));
  ComingRows coming(row_bytes);
  for (const Sequence& sequence : sequences)
    coming.add(static_cast<const std::byte*>(emission.data) + sequence.begin * row_bytes, sequence.steps);
  return coming;
}

OPDOCK_KERNELS_END
