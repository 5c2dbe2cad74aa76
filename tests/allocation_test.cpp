// A program of its own, since it replaces operator new, which the plugins then use too.
#include <opdock/formats.h>

#include <atomic>
#include <cstdlib>

#include "support/scratch.h"

namespace {
std::atomic<size_t> allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace opdock {
namespace {

TEST(Session, ARepeatedRunOfEveryConfigAllocatesNothing) {
  Host host({.threads = 2});
  for (const auto& data : std::filesystem::directory_iterator(configs_folder() / "inputs")) {
    const Pipeline pipeline = host.load(configs_folder() / data.path().filename());
    const Tensors inputs = read_tensors(data, pipeline.info()->inputs);
    Session session(pipeline);
    session.set_inputs(inputs);
    const size_t at_first = allocations;
    session.run();
    const size_t once_bound = allocations;
    session.set_inputs(inputs);
    session.run();
    const size_t after_repeat = allocations;
    EXPECT_GT(once_bound, at_first);
    EXPECT_EQ(after_repeat, once_bound) << data;
  }
}

TEST(Session, NeitherDoesOneOnSeveralThreads) {
  Session session(Host({.threads = 3}).load(configs_folder() / "huber_loss.json"));
  const Tensor large = Tensor::filled({DType::float32, {300'000, 1}}, 1);
  session.set_inputs({{"prediction", large}, {"target", large}});
  session.run();
  const size_t once_bound = allocations;
  for (int run = 0; run < 20; ++run) session.run();
  EXPECT_EQ(allocations - once_bound, 0);
}

}  // namespace
}  // namespace opdock
