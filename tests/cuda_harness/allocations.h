// The stand-in's device memory and pinned memory.
#pragma once

#include <cstddef>
#include <vector>

namespace cuda_harness {

enum class Place { pageable, pinned, device };

struct Range {
  const char* begin;
  const char* end;
};

Place place_of(const void* address, size_t bytes);
/// In rising order.
std::vector<Range> device_allocations();

}  // namespace cuda_harness
