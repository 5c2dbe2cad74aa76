// The harness must refuse what a driver would, or the tests that pass on it show little.
#include <cuda_harness.h>
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace {

__global__ void note_turn(std::vector<unsigned>* turns) {
  if (threadIdx.x % 32 == 0) turns->push_back((blockIdx.x * blockDim.x + threadIdx.x) / 32);
}

// On the default profile, which is a T4.
class Harness : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  }
  void TearDown() override { EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess); }

  cudaError_t launch(cudaStream_t on, unsigned blocks, unsigned threads, size_t shared_bytes = 0) {
    std::vector<unsigned>* noted = &turns;
    void* arguments[] = {&noted};
    return cudaLaunchKernel(note_turn, blocks, threads, arguments, shared_bytes, on);
  }

  cudaStream_t stream = nullptr;
  std::vector<unsigned> turns;
};

TEST_F(Harness, RefusesTheNullStreamAndAnotherDevices) {
  EXPECT_EQ(launch(nullptr, 1, 32), cudaErrorInvalidResourceHandle);
  EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaErrorInvalidResourceHandle);
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  EXPECT_EQ(launch(stream, 1, 32), cudaErrorInvalidResourceHandle);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  EXPECT_EQ(cudaSetDevice(cuda_harness::kBusyDevice), cudaErrorDevicesUnavailable);
}

TEST_F(Harness, HoldsABlockToItsThreadsAndSharedMemory) {
  EXPECT_EQ(launch(stream, 1, 1056), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(stream, 1, 32, 49 << 10), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(note_turn, cudaFuncAttributeMaxDynamicSharedMemorySize, 96 << 10),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(note_turn, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10), cudaSuccess);
  EXPECT_EQ(launch(stream, 1, 32, 64 << 10), cudaSuccess);
}

TEST_F(Harness, HoldsABlockToTheRegistersThatPtxasGaveIt) {
  const auto address = reinterpret_cast<void (*)()>(note_turn);
  const cuda_harness::CompiledKernel compiled[] = {{address, "", 90, 32, 0, 0}, {address, "", 80, 129, 0, 0}};
  const auto launch_with = [&](unsigned threads) {
    return cuda_harness::launch(
        {address, compiled}, [] {}, 1, threads, 0, stream);
  };
  EXPECT_EQ(launch_with(480), cudaSuccess);
  EXPECT_EQ(launch_with(512), cudaErrorLaunchOutOfResources);
}

TEST_F(Harness, AllocatingOrWaitingSpoilsACapture) {
  void* memory = nullptr;
  const std::function<cudaError_t()> mistakes[] = {[&] { return cudaMalloc(&memory, 8); },
                                                   [&] { return cudaMallocHost(&memory, 8); },
                                                   [&] { return cudaStreamSynchronize(stream); }};
  for (const auto& mistake : mistakes) {
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), cudaSuccess);
    EXPECT_EQ(mistake(), cudaErrorStreamCaptureUnsupported);
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  }
}

TEST_F(Harness, RunsBlocksAndWarpsInNoFixedOrder) {
  for (const auto& [blocks, threads] : {std::pair{32U, 32U}, {1U, 1024U}}) {
    turns.clear();
    ASSERT_EQ(launch(stream, blocks, threads), cudaSuccess);
    EXPECT_TRUE(turns.empty());
    ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    EXPECT_EQ(turns.size(), 32);
    EXPECT_FALSE(std::ranges::is_sorted(turns) || std::ranges::is_sorted(turns, std::greater()));
  }
}

}  // namespace
