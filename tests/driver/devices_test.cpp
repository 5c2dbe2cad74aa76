// The host on a machine with several GPUs.
#include <cuda_harness.h>
#include <cuda_runtime.h>
#include <opdock/formats.h>

#include <thread>

#include "call/plugin.h"
#include "support/scratch.h"

namespace opdock {
namespace {

constexpr Device kSecondGpu{DeviceKind::cuda, 1};

// Returns whether it left GPU 0 alone. Another thread, which has never selected a device, frees everything.
bool uses_only_the_second_gpu() {
  auto host = std::make_unique<Host>();
  const Pipeline pipeline = host->load(configs_folder() / "huber_loss.json", kSecondGpu);
  auto session = std::make_unique<Session>(pipeline);
  session->set_inputs(read_tensors(configs_folder() / "inputs/huber_loss.json", pipeline.info()->inputs));
  session->run();
  const double loss = session->run().at("loss").to_doubles()[0];
  std::thread([&] {
    session.reset();
    host.reset();
  }).join();
  return loss == 2.0625 && cuda_harness::has_context(1) && !cuda_harness::has_context(0);
}

TEST(CudaDevicesDeathTest, TheSecondGpuMakesNoContextOnTheFirst) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // So that it runs in a new process, with no context yet.
  EXPECT_EXIT(std::_Exit(uses_only_the_second_gpu() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

TEST(CudaDevices, TheCallersDeviceIsCurrentAgainAfterwards) {
  for (const int own : {1, 0}) {
    ASSERT_EQ(cudaSetDevice(own), cudaSuccess);
    EXPECT_THAT(Tensor::of<float>({1}, {3}).to({DeviceKind::cuda, 1 - own}).to_doubles(), ElementsAre(3));
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, own);
  }
}

TEST(CudaDevices, OneThatCannotBeSelectedIsAnErrorAndNoOtherStandsIn) {
  const size_t before = cuda_harness::counts().allocations;
  const Device busy{DeviceKind::cuda, cuda_harness::kBusyDevice};
  EXPECT_THAT(error_of([&] { Tensor::of<float>({1}, {3}).to(busy); }),
              HasSubstr("the device cuda:2 cannot be used: it is busy"));
  EXPECT_EQ(cuda_harness::counts().allocations, before);
}

TEST(CudaDevices, APluginUnloadsAfterItsGpuIsLost) {
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  std::vector<Op> ops = load_ops(test_plugin("v1_0_times_2"));
  Plugin::of(ops[0])->prepare(kSecondGpu);
  cuda_harness::set_lost(1, true);
  ops.clear();
  cuda_harness::set_lost(1, false);
  EXPECT_EQ(mapped_copies("v1_0_times_2.so"), 0);
}

TEST(CudaDevices, APluginWithoutCudaKernelsSaysWhy) {
  EXPECT_THAT(error_of([] { Host({.plugins = {test_plugin("v1_0_times_2")}}).parse(stretch_pipeline(), "p", kCuda); }),
              HasSubstr("written for the CPU alone or built without nvcc"));
}

}  // namespace
}  // namespace opdock
