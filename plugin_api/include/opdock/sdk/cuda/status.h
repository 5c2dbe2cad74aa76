// Puts a CUDA status into words that say what to do about it. The host uses it too.
#pragma once

#include <cuda_runtime.h>

#include <string>

namespace opdock::sdk::detail {

inline std::string text_of_cuda_version(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

inline std::string explain_old_driver() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) return "there is no NVIDIA driver";
  return "the NVIDIA driver supports CUDA " + text_of_cuda_version(driver) + ", but this was built with CUDA " +
         text_of_cuda_version(CUDART_VERSION) + "; update the driver, or build with an older toolkit";
}

inline std::string explain_missing_code() {
  int device = 0;
  int major = 0;
  int minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  const std::string architecture = std::to_string(10 * major + minor);
  return "it was built with no code for this GPU, which is sm_" + architecture +
         "; build it on this machine, or with OPDOCK_CUDA_ARCHITECTURES=" + architecture;
}

inline std::string explain(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorUnsupportedPtxVersion: return explain_old_driver();
    case cudaErrorNoKernelImageForDevice: return explain_missing_code();
    case cudaErrorDevicesUnavailable: return "it is busy; in exclusive mode, a GPU serves one process at a time";
    default: return cudaGetErrorString(status);
  }
}

}  // namespace opdock::sdk::detail
