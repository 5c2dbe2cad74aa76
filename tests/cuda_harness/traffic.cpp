#include "traffic.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "devices.h"

namespace cuda_harness {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local TrafficMeter* watching = nullptr;

}  // namespace

TrafficMeter::TrafficMeter() {
  if (settings().report.empty()) return;
  allocations_ = device_allocations();
  watching = this;
}

TrafficMeter::~TrafficMeter() { watching = nullptr; }

void TrafficMeter::see(const char* address, size_t bytes, bool is_store) {
  const auto allocation = std::ranges::upper_bound(allocations_, address, {}, &Range::end);
  if (allocation == allocations_.end() || address < allocation->begin) return;
  const char* const end = std::min(address + bytes, allocation->end);
  for (const char* start = address - reinterpret_cast<uintptr_t>(address) % kSectorBytes; start < end;
       start += kSectorBytes) {
    Sector& sector = touched_[start];
    if (sector.bytes == 0) {
      sector.bytes = std::min<size_t>(kSectorBytes, allocation->end - start);
      std::memcpy(sector.before.data(), start, sector.bytes);
    }
    (is_store ? sector.written : sector.read) = true;
  }
}

void TrafficMeter::end_block() {
  for (const auto& [start, sector] : touched_) {
    // The sanitizer does not check a store to where it has just checked a load, so a change counts as one too.
    const bool changed = std::memcmp(sector.before.data(), start, sector.bytes) != 0;
    total_.read += sector.read ? kSectorBytes : 0;
    total_.written += sector.written || changed ? kSectorBytes : 0;
  }
  touched_.clear();
}

}  // namespace cuda_harness

// A kernel calls AddressSanitizer before each access, and the linker's --wrap sends those calls here first.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void __asan_loadN(const char* address, size_t bytes);
void __asan_storeN(const char* address, size_t bytes);

void __wrap___asan_loadN(const char* address, size_t bytes) {
  __asan_loadN(address, bytes);
  if (cuda_harness::watching) cuda_harness::watching->see(address, bytes, false);
}

void __wrap___asan_storeN(const char* address, size_t bytes) {
  __asan_storeN(address, bytes);
  if (cuda_harness::watching) cuda_harness::watching->see(address, bytes, true);
}

#define WRAP_ACCESS(kind, bytes, is_store)                                             \
  void __asan_##kind##bytes(const char* address);                                      \
  void __wrap___asan_##kind##bytes(const char* address) {                              \
    __asan_##kind##bytes(address);                                                     \
    if (cuda_harness::watching) cuda_harness::watching->see(address, bytes, is_store); \
  }
#define WRAP_ACCESSES(bytes)      \
  WRAP_ACCESS(load, bytes, false) \
  WRAP_ACCESS(store, bytes, true)

WRAP_ACCESSES(1)
WRAP_ACCESSES(2)
WRAP_ACCESSES(4)
WRAP_ACCESSES(8)
WRAP_ACCESSES(16)
}
// NOLINTEND(bugprone-reserved-identifier)
