#include <opdock/device.h>

#include <charconv>

#include "core/backend.h"
#include "core/fail.h"
#include "core/wording.h"

namespace opdock {

Device Device::named(std::string_view name) {
  if (name == "cpu") return kCpu;
  if (name == "cuda") return kCuda;
  constexpr std::string_view kNumbered = "cuda:";
  if (name.starts_with(kNumbered)) {
    int index = -1;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + kNumbered.size(), end, index).ptr == end && index >= 0)
      return {DeviceKind::cuda, index};
  }
  fail("there is no device {}; the choices are cpu, cuda and cuda:N", in_quotes(name));
}

std::string Device::name() const {
  if (is_cpu()) return "cpu";
  return index == 0 ? "cuda" : fmt::format("cuda:{}", index);
}

std::string why_unavailable(Device device) {
  if (device.is_cpu()) return {};
  const Backend* cuda = cuda_backend();
  if (cuda) return cuda->why_unavailable(device.index);
  return "this opdock was built without CUDA, because its build found no nvcc 12 or later or had OPDOCK_CUDA off; "
         "install the CUDA toolkit, and build it again";
}

const Backend& backend_of(Device device) {
  if (device.is_cpu()) return cpu_backend();
  const std::string reason = why_unavailable(device);
  if (!reason.empty()) fail(ErrorKind::device_failure, "the device {} cannot be used: {}", device.name(), reason);
  return *cuda_backend();
}

Device current_gpu() { return {DeviceKind::cuda, backend_of(kCuda).selected()}; }

std::shared_ptr<void> allocate(Device device, size_t bytes) {
  const DeviceScope scope(device);
  return backend_of(device).allocate(bytes);
}

std::unique_ptr<Queue> make_queue(Device device) {
  const DeviceScope scope(device);
  return backend_of(device).make_queue();
}

}  // namespace opdock
