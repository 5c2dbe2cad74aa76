// Where tensors live and kernels run.
#pragma once

#include <string>
#include <string_view>

namespace opdock {

enum class DeviceKind { cpu = 1, cuda = 2 };

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  int index = 0;

  /// From "cpu", "cuda" or "cuda:N".
  static Device named(std::string_view name);
  std::string name() const;
  bool is_cpu() const { return kind == DeviceKind::cpu; }
  bool operator==(const Device&) const = default;
};

inline constexpr Device kCpu{};
inline constexpr Device kCuda{DeviceKind::cuda};

/// Why this machine cannot use the device; empty if it can.
std::string why_unavailable(Device device);

/// The GPU that this thread's CUDA calls go to.
Device current_gpu();

/// The instruction set of a CPU kernel.
enum class Isa { baseline, avx2, avx512 };

std::string_view name_of(Isa isa);
/// The highest that this machine runs, or the environment's OPDOCK_ISA if that is lower.
Isa best_isa();

}  // namespace opdock
