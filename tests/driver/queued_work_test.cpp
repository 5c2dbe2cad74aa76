// What only the harness can show: how much work is queued, and when it runs.
#include <cuda_harness.h>
#include <opdock/call_site.h>
#include <opdock/formats.h>

#include <cmath>

#include "core/backend.h"
#include "core/fail.h"
#include "support/scratch.h"

namespace opdock {
namespace {

using cuda_harness::counts;

// Of the graph that a repeated run of loss and gradients replays. The copy of the status record is one.
size_t nodes_for(int64_t sequences, int64_t steps, int64_t tags, bool packed) {
  const std::string layout = packed ? R"(, "Offsets": "o")" : "";
  const Shape rows = packed ? Shape{sequences * steps} : Shape{sequences, steps};
  Shape scores = rows;
  scores.push_back(tags);
  std::vector<int64_t> offsets;
  for (int64_t sequence = 0; sequence <= sequences; ++sequence) offsets.push_back(sequence * steps);
  const Tensors inputs = {{"e", testing::random_normal(scores, 1)},
                          {"t", testing::random_normal({tags + 2, tags}, 2)},
                          {"l", testing::random_integers(rows, 3, 0, tags - 1)},
                          {"o", Tensor::of({sequences + 1}, offsets)}};
  std::string declared;
  for (const auto& [name, tensor] : inputs) {
    declared += fmt::format(R"({}"{}": {{"dtype": "{}", "shape": {}}})", declared.empty() ? "" : ", ", name,
                            name_of(tensor.dtype()), text_of(tensor.shape()));
  }
  Session session(Host().parse(R"({"format": 1, "inputs": {)" + declared + R"(}, "nodes": [{"op": "linear_chain_crf",
      "attrs": {"reduction": "token_mean"}, "inputs": {"Emission": "e", "Transition": "t", "Label": "l")" +
                                   layout + R"(}, "outputs": {"LogLikelihood": "loss"}}],
      "loss": "loss", "outputs": ["loss", "e@GRAD", "t@GRAD"]})",
                               "p", kCuda));
  session.set_inputs(inputs);
  session.run();
  session.run();
  return counts().graph_nodes;
}

TEST(CudaCrf, ShortSequencesOfFewTagsTakeFiveNodes) {
  EXPECT_EQ(nodes_for(2, 128, 9, /*packed=*/false), 5);
  EXPECT_EQ(nodes_for(3, 24, 23, /*packed=*/true), 5);
}

TEST(CudaCrf, NodesDoNotGrowWithTheLength) {
  EXPECT_EQ(nodes_for(1, 2, 33, /*packed=*/false), nodes_for(1, 200, 33, /*packed=*/false));
  EXPECT_EQ(nodes_for(1, 1100, 2, /*packed=*/false), nodes_for(1, 3000, 2, /*packed=*/false));
}

// A kernel that allocated, waited or used the null stream would fail to be captured.
TEST(CudaPipeline, EveryConfigIsReplayedAsAGraphWithTheSameBits) {
  Host host;
  for (const auto& data : std::filesystem::directory_iterator(configs_folder() / "inputs")) {
    SCOPED_TRACE(data.path().stem());
    const Pipeline pipeline = host.load(configs_folder() / data.path().filename(), kCuda);
    const Tensors inputs = read_tensors(data.path(), pipeline.info()->inputs);
    Session session(pipeline);
    session.set_inputs(inputs);
    session.run();
    session.run();
    const cuda_harness::Counts before = counts();
    Tensors replayed = session.run();
    const cuda_harness::Counts after = counts();
    EXPECT_EQ(after.graph_launches, before.graph_launches + 1);
    EXPECT_EQ(after.launches + after.copies + after.allocations, before.launches + before.copies + before.allocations);
    for (auto& [name, tensor] : replayed) tensor = tensor.to(kCpu);
    EXPECT_EQ(testing::difference_in_bits(replayed, pipeline.run(inputs)), "");
  }
}

Tensors huber_inputs(float prediction, int64_t rows = 1) {
  return {{"prediction", Tensor::filled({DType::float32, {rows, 1}}, prediction)},
          {"target", Tensor::filled({DType::float32, {rows, 1}}, 0)}};
}

TEST(CudaPipeline, NewDataOfTheSameShapeReplaysTheGraph) {
  Session session(Host().load(configs_folder() / "huber_loss.json", kCuda));
  const auto loss_for = [&](const Tensors& inputs) {
    session.set_inputs({});
    session.set_inputs(inputs);
    return session.run().at("loss").to_doubles()[0];
  };
  EXPECT_EQ(loss_for(huber_inputs(1)), 0.5);
  EXPECT_EQ(loss_for(huber_inputs(0.5)), 0.125);
  const cuda_harness::Counts before = counts();
  EXPECT_EQ(loss_for(huber_inputs(-1)), 0.5);
  EXPECT_EQ(counts().launches, before.launches);
  EXPECT_EQ(counts().allocations, before.allocations);

  EXPECT_EQ(loss_for(huber_inputs(0.5, 64)), 0.125);
  Tensors elsewhere = huber_inputs(1, 64);
  for (auto& [name, tensor] : elsewhere) tensor = tensor.to(kCuda);
  EXPECT_EQ(loss_for(elsewhere), 0.5);
}

TEST(CudaPipeline, ARunMakesNoPageableCopy) {
  Session session(Host().load(configs_folder() / "huber_loss.json", kCuda));
  session.set_inputs(huber_inputs(1));
  session.run();
  const size_t before = counts().pageable_copies;
  session.run();
  EXPECT_EQ(counts().pageable_copies, before);
}

TEST(CudaQueue, WorkWhoseCaptureIsSpoiltStillRuns) {
  const Tensor number = Tensor::of<float>({1}, {3}).to(kCuda);
  const std::unique_ptr<Queue> queue = make_queue(kCuda);
  const DeviceScope scope(kCuda);
  const std::function<void()> doubling = queue->record([&] {
    queue->add(DType::float32, number.data(), number.data(), number.data(), 1);
    queue->wait();
  });
  EXPECT_THAT(number.to_doubles(), ElementsAre(3));
  doubling();
  EXPECT_THAT(number.to_doubles(), ElementsAre(6));
}

TEST(CudaCallSite, ReportsBadDataAtOnceOrLaterAndKeepsItsFaultRecord) {
  const Op op = Registry().op("label_smooth_cross_entropy");
  const Tensor logits = Tensor::of<float>({1, 2}, {0, 0}).to(kCuda);
  const Tensor good = Tensor::of<int64_t>({1}, {1}).to(kCuda);
  const Tensor bad = Tensor::of<int64_t>({1}, {7}).to(kCuda);
  const Tensor loss({DType::float32, {1}}, kCuda);
  const std::optional<TypeView> types[] = {TypeView{logits.dtype(), logits.shape()},
                                           TypeView{good.dtype(), good.shape()}};
  CallSite site({}, {});
  const auto call = site.bind(op, types, {.device = kCuda});
  const std::shared_ptr<void> workspace = allocate(kCuda, call->workspace_size());
  const std::unique_ptr<Queue> queue = make_queue(kCuda);
  const auto run = [&](const Tensor& label) {
    site.run_and_wait(
        *call, {std::array{logits.data(), label.data()}, std::array{loss.data()}, workspace.get(), queue->stream()});
  };
  EXPECT_THAT(error_of([&] { run(bad); }), HasSubstr("Label[0] is 7"));
  run(good);
  const auto allocations = counts().allocations;
  run(good);
  EXPECT_EQ(counts().allocations, allocations);
  EXPECT_NEAR(loss.to_doubles()[0], std::log(2), 1e-6);

  const auto start = [&](const Tensor& label) {
    site.start(*call,
               {std::array{logits.data(), label.data()}, std::array{loss.data()}, workspace.get(), queue->stream()});
    queue->wait();
  };
  start(bad);
  EXPECT_TRUE(std::isnan(loss.to_doubles()[0]));
  EXPECT_THAT(error_of([&] { start(good); }), HasSubstr("in an earlier call on the GPU: Label[0] is 7"));
  EXPECT_EQ(error_of([&] { start(good); }), "");
  EXPECT_EQ(current_gpu(), kCuda);
}

TEST(CudaPipeline, AConstantIsCopiedToTheGpuOnlyOnce) {
  const ScratchFolder folder;
  write_tensors(folder.path() / "w.safetensors", {{"y", Tensor::of<float>({2}, {1, 3})}});
  const Pipeline pipeline = Host().parse(R"({"format": 1, "inputs": {"x": {"dtype": "float32", "shape": [2]}},
      "constants": {"y": {"file": "w.safetensors"}}, "outputs": ["loss"],
      "nodes": [{"op": "huber_loss", "inputs": {"X": "x", "Y": "y"}, "outputs": {"Out": "loss"}}]})",
                                         folder.path() / "p.json", kCuda);
  Session session(pipeline);
  session.set_input("x", Tensor::filled({DType::float32, {2}}, 0));
  session.run();
  session.run();
  const auto copies = counts().copies;
  const Tensor& loss = session.run().at("loss");
  EXPECT_EQ(counts().copies, copies);
  EXPECT_THAT(loss.to_doubles(), ElementsAre(0.5, 2.5));
}

TEST(CudaFaultRecord, IsSeenOnlyOnceTheStreamHasGotThere) {
  const Op op = Host().op("label_smooth_cross_entropy");
  const Tensor logits = Tensor::of<float>({1, 2}, {0, 0}).to(kCuda);
  const Tensor label = Tensor::of<int64_t>({1}, {7}).to(kCuda);
  const Tensor loss({DType::float32, {1}}, kCuda);
  const std::optional<TypeView> types[] = {
      TypeView{logits.dtype(), logits.shape()}, TypeView{label.dtype(), label.shape()}, {}};
  const BoundCall call(op, {types}, {.device = kCuda});
  const std::shared_ptr<void> workspace = allocate(kCuda, call.workspace_size());
  const std::unique_ptr<Queue> queue = make_queue(kCuda);
  FaultRecord fault(op, kCuda);

  call.run({std::vector<void*>{logits.data(), label.data(), nullptr}, std::vector{loss.data()}, workspace.get(),
            queue->stream(), &fault});
  EXPECT_FALSE(fault.is_raised());
  queue->wait();
  EXPECT_TRUE(fault.is_raised());
  EXPECT_TRUE(std::isnan(loss.to_doubles()[0]));
  EXPECT_THAT(error_of([&] { fault.check(); }), HasSubstr("Label[0] is 7"));
  EXPECT_FALSE(fault.is_raised());
  EXPECT_EQ(error_of([&] { fault.check(); }), "");
}

}  // namespace
}  // namespace opdock
