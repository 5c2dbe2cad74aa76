#include "devices.h"

#include <cuda_harness.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace cuda_harness {
namespace {

// The V100 is older than any code that opdock builds. "future" is newer, and so must compile the PTX.
constexpr Profile kProfiles[] = {{"t4", 75, 64 << 10},
                                 {"a100", 80, 163 << 10},
                                 {"h100", 90, 227 << 10},
                                 {"v100", 70, 96 << 10},
                                 {"future", 990, 227 << 10}};

struct Context {
  std::atomic<bool> made;
  std::atomic<bool> lost;
};

std::array<Context, kDevices> contexts;
// The driver knows a thread's context. The runtime also remembers a device, for when there is none.
thread_local Context* current_context = nullptr;
thread_local int remembered_device = 0;

std::string variable(const char* name, const char* otherwise) {
  const char* const value = std::getenv(name);
  return value ? value : otherwise;
}

Profile profile_named(const std::string& name) {
  for (const Profile& profile : kProfiles) {
    if (profile.name == name) return profile;
  }
  std::fprintf(stderr, "OPDOCK_HARNESS_GPU is %s; it must be t4, a100, h100, v100 or future\n", name.c_str());
  std::_Exit(2);
}

// The lock lasts as long as the process.
bool claim(int device) {
  if (device == kBusyDevice) return false;
  if (settings().lock.empty()) return true;
  const int file = open((settings().lock + std::to_string(device)).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
  if (flock(file, LOCK_EX | LOCK_NB) == 0) return true;
  close(file);
  return false;
}

cudaError_t check_device(int device) {
  if (settings().driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return device >= 0 && device < kDevices ? cudaSuccess : cudaErrorInvalidDevice;
}

int get_context(void** context) {
  *context = current_context;
  return 0;
}

int set_context(void* context) {
  current_context = static_cast<Context*>(context);
  return 0;
}

int get_context_state(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = has_context(device) ? 1 : 0;
  return 0;
}

}  // namespace

const Settings& settings() {
  static const auto* const all =
      new Settings{profile_named(variable("OPDOCK_HARNESS_GPU", "t4")),
                   static_cast<unsigned>(std::stoul(variable("OPDOCK_HARNESS_SEED", "1"))),
                   std::stoi(variable("OPDOCK_HARNESS_DRIVER", "13000")), variable("OPDOCK_HARNESS_LOCK", ""),
                   variable("OPDOCK_HARNESS_REPORT", "")};
  return *all;
}

cudaError_t enter() { return current_context ? cudaSuccess : cudaSetDevice(remembered_device); }
int current_device() {
  return current_context ? static_cast<int>(current_context - contexts.data()) : remembered_device;
}
bool has_context(int device) { return contexts.at(device).made; }
void set_lost(int device, bool lost) { contexts.at(device).lost = lost; }

}  // namespace cuda_harness

using namespace cuda_harness;

const char* cudaGetErrorString(cudaError_t error) {
  constexpr const char* kTexts[] = {"no error",
                                    "invalid argument",
                                    "out of memory",
                                    "the driver is too old",
                                    "invalid size of grid or block",
                                    "no such device",
                                    "the device is busy",
                                    "the stream is null, or another device's",
                                    "the block needs too many registers",
                                    "no code for this device",
                                    "the PTX is too new",
                                    "not allowed while a graph is captured",
                                    "an earlier error spoilt the capture",
                                    "unknown error"};
  static_assert(std::size(kTexts) == cudaErrorUnknown + 1);
  return kTexts[error];
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = settings().driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return check_device(0);
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return check_device(0);
}

cudaError_t cudaSetDevice(int device) {
  if (const cudaError_t refusal = check_device(device)) return refusal;
  static std::mutex making;
  const std::lock_guard lock(making);
  Context& context = contexts[device];
  if (context.lost) return cudaErrorUnknown;
  if (!context.made && !claim(device)) return cudaErrorDevicesUnavailable;
  context.made = true;
  current_context = &context;
  remembered_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const Profile& profile = settings().profile;
  switch (attribute) {
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = static_cast<int>(profile.most_shared_bytes); break;
    case cudaDevAttrComputeCapabilityMajor: *value = profile.architecture / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = profile.architecture % 10; break;
  }
  return check_device(device);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/) {
  const std::string_view wanted = name;
  *function = nullptr;
  if (wanted == "cuCtxGetCurrent") *function = reinterpret_cast<void*>(get_context);
  if (wanted == "cuCtxSetCurrent") *function = reinterpret_cast<void*>(set_context);
  if (wanted == "cuDevicePrimaryCtxGetState") *function = reinterpret_cast<void*>(get_context_state);
  return check_device(0);
}
