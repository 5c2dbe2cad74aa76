#include "pipeline/memory_layout.h"

#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"

namespace opdock {

// Largest first, each at the lowest offset that is free for its whole life.
size_t lay_out(std::vector<Lifetime>& buffers) {
  constexpr size_t kLargestBlock = size_t{1} << 60;
  std::vector<Lifetime*> by_size;
  for (Lifetime& buffer : buffers) {
    if (buffer.bytes > 0) by_size.push_back(&buffer);
  }
  std::ranges::stable_sort(by_size, std::greater(), &Lifetime::bytes);

  std::vector<const Lifetime*> by_offset;
  size_t total = 0;
  for (Lifetime* buffer : by_size) {
    for (const Lifetime* placed : by_offset) {
      if (placed->last_step < buffer->first_step || buffer->last_step < placed->first_step) continue;
      if (buffer->offset + buffer->bytes <= placed->offset) break;
      buffer->offset =
          std::max(buffer->offset, (placed->offset + placed->bytes + kAlignment - 1) / kAlignment * kAlignment);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, buffer->offset, {}, &Lifetime::offset), buffer);
    total = std::max(total, buffer->offset + buffer->bytes);
    if (total > kLargestBlock) fail("a run would need more memory than any machine has");
  }
  return total;
}

}  // namespace opdock
