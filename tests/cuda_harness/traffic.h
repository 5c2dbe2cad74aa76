// Counts the device memory that a kernel reads and writes, as a GPU moves it: in sectors of 32 bytes. A block pays for
// a sector once in each direction, as if its multiprocessor's cache held all that it used, and nothing of another
// block.
#pragma once

#include <array>
#include <cstddef>
#include <unordered_map>
#include <vector>

#include "allocations.h"

namespace cuda_harness {

struct Traffic {
  size_t read = 0;
  size_t written = 0;
};

/// While it lives, it sees this thread's loads and stores. That is slow, so it does nothing unless a report is wanted.
class TrafficMeter {
 public:
  TrafficMeter();
  TrafficMeter(const TrafficMeter&) = delete;
  TrafficMeter& operator=(const TrafficMeter&) = delete;
  ~TrafficMeter();

  void see(const char* address, size_t bytes, bool is_store);
  void end_block();
  Traffic total() const { return total_; }

 private:
  static constexpr size_t kSectorBytes = 32;

  struct Sector {
    bool read = false;
    bool written = false;
    size_t bytes = 0;  // Fewer at the end of an allocation.
    std::array<char, kSectorBytes> before{};
  };

  std::vector<Range> allocations_;
  std::unordered_map<const char*, Sector> touched_;
  Traffic total_;
};

}  // namespace cuda_harness
