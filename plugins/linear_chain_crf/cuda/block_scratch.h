// A block's own array: in shared memory if every GPU has room for it there, and otherwise in the workspace.
#pragma once

#include <opdock/sdk/cuda/launch.h>

OPDOCK_KERNELS_BEGIN

/// A T4 gives a block 64 KiB, of which reductions take a little. Using no more on larger GPUs keeps their bits the
/// same.
inline constexpr int64_t kSharedBudget = 60 * 1024;

template <class T>
class BlockScratch {
 public:
  BlockScratch() = default;
  /// In shared memory, its `count` elements come after `others`.
  BlockScratch(Arena& arena, int64_t blocks, int64_t count, int64_t others = 0)
      : count_(count),
        others_(others),
        fits_((others + count) * int64_t{sizeof(T)} <= kSharedBudget),
        spilled_(arena.take<T>(fits_ ? 0 : blocks, count)) {}

  int64_t shared_bytes() const { return (others_ + (fits_ ? count_ : 0)) * int64_t{sizeof(T)}; }
  OPDOCK_KERNEL_INLINE T* get() const { return fits_ ? shared_memory<T>() + others_ : spilled_ + blockIdx.x * count_; }

 private:
  int64_t count_ = 0;
  int64_t others_ = 0;
  bool fits_ = true;
  T* spilled_ = nullptr;
};

OPDOCK_KERNELS_END
