// What only the harness can show: how many launches there are, and when queued work runs.
#include <cuda_runtime.h>

#include <cmath>

#include "plugins/bound_call.h"
#include "plugins/late_fault.h"
#include "support/scratch.h"

namespace opdock {
namespace {

size_t launches_for(int64_t steps) {
  const Tensors inputs = {{"Emission", testing::random_normal({steps, 3}, 1)},
                          {"Transition", testing::random_normal({5, 3}, 2)},
                          {"Label", testing::random_integers({steps}, 3, 0, 2)},
                          {"LogLikelihood@GRAD", Tensor::of<double>({1, 1}, {1})}};
  const size_t before = cuda_harness::launch_count();
  Host().op("linear_chain_crf_grad").call(inputs, {}, {}, {.device = kCuda});
  return cuda_harness::launch_count() - before;
}

TEST(CudaCrf, LaunchesDoNotGrowWithTheLength) {
  const size_t uncut = launches_for(2);
  EXPECT_EQ(launches_for(1000), uncut);
  // The chunks' transfers, their scan and their replay.
  EXPECT_EQ(launches_for(1100), uncut + 3);
  EXPECT_EQ(launches_for(5000), uncut + 3);
}

Tensors huber_inputs(float prediction) {
  return {{"prediction", Tensor::of<float>({1, 1}, {prediction})}, {"target", Tensor::of<float>({1, 1}, {0})}};
}

TEST(CudaPipeline, ARepeatedRunIsOneGraphUntilAnInputMoves) {
  Session session(Host().load(OPDOCK_CONFIGS "/huber_loss.json", kCuda));
  const auto loss = [&] { return session.run().at("loss").to_doubles()[0]; };
  session.set_inputs(huber_inputs(1));
  EXPECT_EQ(loss(), 0.5);
  EXPECT_EQ(loss(), 0.5);
  const size_t before = cuda_harness::launch_count();
  EXPECT_EQ(loss(), 0.5);
  EXPECT_EQ(cuda_harness::launch_count(), before);
  session.set_inputs(huber_inputs(0.5));
  EXPECT_EQ(loss(), 0.125);
}

TEST(CudaLateFault, IsSeenOnlyOnceTheStreamHasGotThere) {
  const Op op = Host().op("label_smooth_cross_entropy");
  const Tensor logits = Tensor::of<float>({1, 2}, {0, 0}).to(kCuda);
  const Tensor label = Tensor::of<int64_t>({1}, {7}).to(kCuda);
  const Tensor loss({DType::float32, {1}}, kCuda);
  ThreadPool threads(1);
  const BoundCall call(op, {logits.type(), label.type(), std::nullopt}, {}, {}, {kCuda, Isa::baseline, &threads});
  const std::shared_ptr<void> workspace = allocate(kCuda, call.workspace_bytes());
  const std::unique_ptr<Queue> queue = make_queue(kCuda);
  LateFault fault(kCuda);

  call.run({std::vector<void*>{logits.data(), label.data(), nullptr}, std::vector{loss.data()}, workspace.get(),
            queue->stream(), fault.record()});
  fault.follow(queue->stream());
  EXPECT_FALSE(fault.is_raised());
  queue->wait();
  EXPECT_TRUE(fault.is_raised());
  EXPECT_TRUE(std::isnan(loss.to_doubles()[0]));
  EXPECT_THAT(describe_fault(op.schema(), fault.take().value()), HasSubstr("Label[0] is 7"));
  EXPECT_FALSE(fault.is_raised() || fault.take());
}

}  // namespace
}  // namespace opdock
