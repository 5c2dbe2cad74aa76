#include "block.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#include "devices.h"

dim3 threadIdx;
dim3 blockIdx;
dim3 blockDim;
dim3 gridDim;

namespace cuda_harness {
namespace {

// Boost's fiber class tells AddressSanitizer about a switch only in its ucontext form, which is fifty times slower.
namespace context = boost::context::detail;

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = size_t{128} << 10;
constexpr size_t kGuardBytes = 4096;

enum class Waiting { to_run, for_warp, for_block, finished };

[[noreturn]] void abandon(const char* reason) {
  std::fprintf(stderr, "CUDA harness: in block %u, %s\n", blockIdx.x, reason);
  std::abort();
}

std::vector<unsigned> shuffled(unsigned count) {
  static std::minstd_rand engine(settings().seed);
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, engine);
  return order;
}

struct Fiber {
  context::fcontext_t resume_at = nullptr;
  Waiting waiting = Waiting::to_run;
  unsigned exchanges = 0;
};

class Block {
 public:
  Block()
      : stacks_(static_cast<char*>(mmap(nullptr, kMostThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    for (unsigned thread = 0; thread < kMostThreads; ++thread) mprotect(stack_of(thread), kGuardBytes, PROT_NONE);
  }

  // Each warp runs as far ahead as the barriers let it, and warps and lanes take their turns in random orders. So code
  // that lacks a barrier reads a stale value.
  void run(const std::function<void()>& body, size_t shared_bytes) {
    body_ = &body;
    shared_.assign(shared_bytes, 0xFF);
    shared_.shrink_to_fit();
    lane_order_ = shuffled(kWarpSize);
    for (unsigned thread = 0; thread < blockDim.x; ++thread) {
      fibers_[thread] = {context::make_fcontext(stack_of(thread) + kStackBytes, kStackBytes, start)};
    }
    const unsigned warps = blockDim.x / kWarpSize;
    for (bool running = true; running;) {
      unsigned finished = 0;
      for (const unsigned warp : shuffled(warps)) finished += run_warp(warp) == Waiting::finished ? 1 : 0;
      if (finished != 0 && finished != warps) abandon("some warps ended while others wait at __syncthreads");
      running = finished == 0;
    }
  }

  void* shared_memory() { return shared_.data(); }

  const uint64_t* exchange_in_warp(uint64_t value) {
    // Two sets take turns, since a lane may bring its next value before the others have read this one.
    uint64_t* const values = &exchanged_[fibers_[threadIdx.x].exchanges++ % 2][threadIdx.x / kWarpSize * kWarpSize];
    values[threadIdx.x % kWarpSize] = value;
    yield(Waiting::for_warp);
    return values;
  }

  void yield(Waiting reason) {
    fibers_[threadIdx.x].waiting = reason;
    void* saved = nullptr;
    __sanitizer_start_switch_fiber(reason == Waiting::finished ? nullptr : &saved, scheduler_stack_,
                                   scheduler_stack_bytes_);
    scheduler_ = context::jump_fcontext(scheduler_, nullptr).fctx;
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
  }

 private:
  static void start(context::transfer_t from) {
    Block& block = *static_cast<Block*>(from.data);
    __sanitizer_finish_switch_fiber(nullptr, &block.scheduler_stack_, &block.scheduler_stack_bytes_);
    block.scheduler_ = from.fctx;
    (*block.body_)();
    block.yield(Waiting::finished);
  }

  char* stack_of(unsigned thread) const { return stacks_ + thread * kStackBytes; }

  Waiting run_warp(unsigned warp) {
    Fiber* const lanes = &fibers_[size_t{warp} * kWarpSize];
    do {
      for (const unsigned lane : lane_order_) resume(warp * kWarpSize + lane);
      for (unsigned lane = 1; lane < kWarpSize; ++lane) {
        if (lanes[lane].waiting != lanes[0].waiting) abandon("the lanes of a warp did not all reach the same barrier");
      }
    } while (lanes[0].waiting == Waiting::for_warp);
    return lanes[0].waiting;
  }

  void resume(unsigned thread) {
    threadIdx.x = thread;
    void* saved = nullptr;
    __sanitizer_start_switch_fiber(&saved, stack_of(thread), kStackBytes);
    fibers_[thread].resume_at = context::jump_fcontext(fibers_[thread].resume_at, this).fctx;
    __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
  }

  char* stacks_;
  std::array<Fiber, kMostThreads> fibers_;
  std::array<std::array<uint64_t, kMostThreads>, 2> exchanged_{};
  std::vector<unsigned char> shared_;
  const std::function<void()>* body_ = nullptr;
  context::fcontext_t scheduler_ = nullptr;
  const void* scheduler_stack_ = nullptr;
  size_t scheduler_stack_bytes_ = 0;
  std::vector<unsigned> lane_order_;
};

Block& the_block() {
  static Block block;
  return block;
}

}  // namespace

Traffic run_grid(const std::function<void()>& thread, dim3 blocks, dim3 threads, size_t shared_bytes) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  gridDim = blocks;
  blockDim = threads;
  TrafficMeter meter;
  for (const unsigned block : shuffled(blocks.x)) {
    blockIdx.x = block;
    the_block().run(thread, shared_bytes);
    meter.end_block();
  }
  return meter.total();
}

void* dynamic_shared_memory() { return the_block().shared_memory(); }
const uint64_t* exchange_in_warp(uint64_t value) { return the_block().exchange_in_warp(value); }

}  // namespace cuda_harness

void __syncthreads() { cuda_harness::the_block().yield(cuda_harness::Waiting::for_block); }
void __nanosleep(unsigned /*nanoseconds*/) { cuda_harness::abandon("a thread waits for a block that has not begun"); }
