#include "allocations.h"

#include <cstdlib>
#include <map>
#include <mutex>

#include "counts.h"
#include "devices.h"
#include "streams.h"

namespace cuda_harness {
namespace {

constexpr size_t kDeviceBytes = size_t{4} << 30;

struct Allocation {
  size_t bytes;
  Place place;
};

struct Memory {
  std::mutex mutex;
  std::map<const char*, Allocation> allocations;
  size_t device_bytes = 0;
};

Memory& memory() {
  static Memory the_memory;
  return the_memory;
}

cudaError_t allocate(void** address, size_t bytes, Place place) {
  if (const cudaError_t refusal = enter_outside_capture()) return refusal;
  const std::lock_guard lock(memory().mutex);
  const size_t on_device = place == Place::device ? bytes : 0;
  if (on_device > kDeviceBytes - memory().device_bytes || posix_memalign(address, 256, bytes) != 0)
    return cudaErrorMemoryAllocation;
  std::memset(*address, 0xFF, bytes);  // NaN, or -1: whatever reads it before writing it goes wrong.
  memory().allocations[static_cast<char*>(*address)] = {bytes, place};
  memory().device_bytes += on_device;
  count(&Counts::allocations);
  return cudaSuccess;
}

cudaError_t release(void* address, Place place) {
  if (const cudaError_t refusal = enter_outside_capture()) return refusal;
  const std::lock_guard lock(memory().mutex);
  const auto found = memory().allocations.find(static_cast<char*>(address));
  if (found == memory().allocations.end() || found->second.place != place) return cudaErrorInvalidValue;
  if (place == Place::device) memory().device_bytes -= found->second.bytes;
  memory().allocations.erase(found);
  std::free(address);
  return cudaSuccess;
}

}  // namespace

Place place_of(const void* address, size_t bytes) {
  const std::lock_guard lock(memory().mutex);
  const auto* const start = static_cast<const char*>(address);
  const auto above = memory().allocations.upper_bound(start);
  if (above == memory().allocations.begin()) return Place::pageable;
  const auto& [begin, allocation] = *std::prev(above);
  return start + bytes <= begin + allocation.bytes ? allocation.place : Place::pageable;
}

std::vector<Range> device_allocations() {
  const std::lock_guard lock(memory().mutex);
  std::vector<Range> ranges;
  for (const auto& [begin, allocation] : memory().allocations) {
    if (allocation.place == Place::device) ranges.push_back({begin, begin + allocation.bytes});
  }
  return ranges;
}

}  // namespace cuda_harness

using namespace cuda_harness;

cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate(memory, bytes, Place::device); }
cudaError_t cudaFree(void* memory) { return release(memory, Place::device); }
cudaError_t cudaMallocHost(void** memory, size_t bytes) { return allocate(memory, bytes, Place::pinned); }
cudaError_t cudaFreeHost(void* memory) { return release(memory, Place::pinned); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  if (const cudaError_t refusal = enter()) return refusal;
  const std::lock_guard lock(memory().mutex);
  *total = kDeviceBytes;
  *free = kDeviceBytes - memory().device_bytes;
  return cudaSuccess;
}
