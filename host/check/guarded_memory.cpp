#include "check/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "check/check.h"
#include "core/fail.h"

namespace opdock::check {
namespace {

constexpr size_t kGuardBytes = 64 << 10;  // A whole number of pages on every system.

// A signal handler has no other way to reach it.
const GuardedMemory* active = nullptr;

}  // namespace

GuardedMemory::GuardedMemory(Placement placement, unsigned char junk, std::string situation)
    : placement_(placement), junk_(junk), situation_(std::move(situation)) {
  active = this;
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &action, &outer_);
}

GuardedMemory::~GuardedMemory() {
  sigaction(SIGSEGV, &outer_, nullptr);
  for (const Region& region : regions_) munmap(region.pages, region.mapped_bytes);
}

// The fault comes from a kernel's own access, not from inside the allocator, so it is safe to build a message.
void GuardedMemory::on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const auto* const address = static_cast<unsigned char*>(info->si_addr);
  for (const Region& region : active->regions_) {
    if (address < region.pages || address >= region.pages + region.mapped_bytes) continue;
    const bool inside = address >= region.data && address < region.data + region.bytes;
    const std::string what =
        inside ? fmt::format("it writes to its input {}; inputs are read only", region.name)
               : fmt::format(
                     "it reaches {} of {}, which has {} bytes; check the loop's bounds, and its last, partial vector",
                     address < region.data ? "before the start" : "past the end", region.name, region.bytes);
    report(name_of(Status::failed), active->situation_ + ": " + what);
    _exit(0);
  }
}

Tensor GuardedMemory::writable(const TensorType& type, std::string_view name, size_t alignment) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t bytes = type.bytes();
  const size_t lead = placement_ == Placement::one_element_in ? alignment : 0;
  const size_t room = (lead + bytes + page - 1) / page * page;
  void* const mapped = mmap(nullptr, room + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fail("cannot map {} for {}", text_of_bytes(bytes), name);
  unsigned char* const start = static_cast<unsigned char*>(mapped) + kGuardBytes;
  unsigned char* const data =
      start + (placement_ == Placement::against_the_end ? (room - bytes) / alignment * alignment : lead);
  regions_.push_back({std::string(name), start - kGuardBytes, room + 2 * kGuardBytes, data, bytes});
  mprotect(start, room, PROT_READ | PROT_WRITE);
  std::memset(start, junk_, room);
  return {type, data};
}

Tensor GuardedMemory::read_only_copy(const Tensor& tensor, std::string_view name) {
  Tensor copy = writable(tensor.type(), name, size_of(tensor.dtype()));
  const Region& region = regions_.back();
  std::copy_n(static_cast<const unsigned char*>(tensor.data()), region.bytes, region.data);
  mprotect(region.pages + kGuardBytes, region.mapped_bytes - 2 * kGuardBytes, PROT_READ);
  return copy;
}

std::string GuardedMemory::overrun() const {
  const auto is_junk = [&](unsigned char byte) { return byte == junk_; };
  for (const Region& region : regions_) {
    if (!std::all_of(region.pages + kGuardBytes, region.data, is_junk) ||
        !std::all_of(region.data + region.bytes, region.pages + region.mapped_bytes - kGuardBytes, is_junk)) {
      return region.name;
    }
  }
  return {};
}

}  // namespace opdock::check
