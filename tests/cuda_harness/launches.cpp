// Holds each kernel and launch to the limits of the GPU's profile.
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include "block.h"
#include "counts.h"
#include "devices.h"
#include "streams.h"

namespace cuda_harness {
namespace {

constexpr size_t kUsualSharedBytes = 48 << 10;
constexpr int kOldestArchitecture = 75;
constexpr int kRegistersAtATime = 8;
constexpr std::chrono::milliseconds kTimeToCompilePtx(2500);

struct Allowances {
  std::mutex mutex;
  std::map<std::pair<int, void (*)()>, size_t> shared_bytes;  // By device and kernel.
};

Allowances& allowances() {
  static Allowances all;
  return all;
}

// The build may lack the profile's own architecture, and then the nearest stands in.
CompiledKernel compiled_form(Kernel kernel) {
  const auto distance = [](const CompiledKernel& form) {
    return std::abs(form.architecture - settings().profile.architecture);
  };
  CompiledKernel nearest{kernel.address, nullptr, 0, 0, 0, 0};
  for (const CompiledKernel& form : kernel.compiled) {
    if (form.address == kernel.address && (!nearest.name || distance(form) < distance(nearest))) nearest = form;
  }
  return nearest;
}

cudaError_t load_module() {
  if (const cudaError_t refusal = enter()) return refusal;
  static std::once_flag compiling;
  if (settings().profile.name == "future")
    std::call_once(compiling, [] { std::this_thread::sleep_for(kTimeToCompilePtx); });
  return settings().profile.architecture < kOldestArchitecture ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}

size_t allowed_shared_bytes(Kernel kernel, const CompiledKernel& form) {
  const std::lock_guard lock(allowances().mutex);
  const auto found = allowances().shared_bytes.find({current_device(), kernel.address});
  return found == allowances().shared_bytes.end() ? kUsualSharedBytes - form.shared_bytes : found->second;
}

}  // namespace

cudaError_t get_attributes(Kernel kernel, cudaFuncAttributes* attributes) {
  attributes->sharedSizeBytes = compiled_form(kernel).shared_bytes;
  return load_module();
}

cudaError_t allow_shared_bytes(Kernel kernel, int bytes) {
  if (const cudaError_t refusal = load_module()) return refusal;
  if (std::cmp_greater(bytes + compiled_form(kernel).shared_bytes, settings().profile.most_shared_bytes))
    return cudaErrorInvalidValue;
  const std::lock_guard lock(allowances().mutex);
  allowances().shared_bytes[{current_device(), kernel.address}] = bytes;
  return cudaSuccess;
}

cudaError_t launch(Kernel kernel, std::function<void()> thread, dim3 blocks, dim3 threads, size_t shared_bytes,
                   cudaStream_t stream) {
  if (const cudaError_t refusal = load_module()) return refusal;
  const Profile& profile = settings().profile;
  const CompiledKernel form = compiled_form(kernel);
  const int registers = (form.registers + kRegistersAtATime - 1) / kRegistersAtATime * kRegistersAtATime;
  if (blocks.x == 0 || threads.x == 0 || threads.x > profile.most_threads || threads.x % 32 != 0)
    return cudaErrorInvalidConfiguration;
  if (registers * threads.x > profile.registers) return cudaErrorLaunchOutOfResources;
  if (shared_bytes > allowed_shared_bytes(kernel, form)) return cudaErrorInvalidValue;
  count(&Counts::launches);
  return enqueue(stream, [=, thread = std::move(thread)] {
    count_run(form, blocks.x, threads.x, run_grid(thread, blocks, threads, shared_bytes));
  });
}

}  // namespace cuda_harness
