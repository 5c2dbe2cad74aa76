#include <opdock/bound_call.h>

#include <thread>

#include "support/scratch.h"

namespace opdock {
namespace {

using Types = std::vector<std::optional<TypeView>>;

TypeView view_of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

// As a framework's pool might be: it runs the tasks backwards, each as another worker.
class BackwardsExecutor final : public Executor {
 public:
  explicit BackwardsExecutor(int size) : size_(size) {}
  int size() const override { return size_; }
  void parallel_for(int64_t count, Task task, void* context) noexcept override {
    for (tasks += count; count-- > 0;) task(context, count, count % size_);
  }

  int64_t tasks = 0;

 private:
  int size_;
};

TEST(BoundCall, RunsOnTheCallersMemory) {
  const Op op = Registry().op("huber_loss");
  std::vector<float> x = {1, 5};
  std::vector<float> y = {2, 0};
  const Shape shape = {2};
  std::vector<std::optional<Value>> attributes(op.schema().attributes.size());
  attributes[attribute_position(op.schema(), "delta")] = 1.5;
  const BoundCall call(op, {Types(2, TypeView{DType::float32, shape}), attributes});

  const size_t out = output_position(op.schema(), "Out");
  EXPECT_THAT(call.results(), ElementsAre(out));
  EXPECT_EQ(call.output_types()[out], (TensorType{DType::float32, shape}));
  std::vector<float> losses(2);
  std::vector<void*> outputs(op.schema().outputs.size());
  outputs[out] = losses.data();
  call.run({std::vector<void*>{x.data(), y.data()}, outputs});
  EXPECT_THAT(losses, ElementsAre(0.5, 6.375));
  EXPECT_THAT(error_of([&] { call.run({std::vector<void*>{x.data()}, outputs}); }), HasSubstr("was given 1 and"));
}

TEST(BoundCall, TakesAFrameworksThreadsForEveryRunOrForOne) {
  const Op op = Registry().op("log_loss_with_logits");
  const Tensor x = testing::random_uniform({1 << 20}, 1);
  const Tensors expected = op.call({{op.schema().inputs[0].name, x}, {op.schema().inputs[1].name, x}});
  const auto own = std::make_shared<BackwardsExecutor>(3);
  const BoundCall call(op, {Types(2, view_of(x))}, {.executor = own});

  BackwardsExecutor lent(2);
  for (BackwardsExecutor* executor : {own.get(), &lent}) {
    const Tensor loss = Tensor::filled(x.type(), 0);
    call.run({.inputs = std::vector{x.data(), x.data()},
              .outputs = std::vector{loss.data()},
              .executor = executor == &lent ? &lent : nullptr});
    EXPECT_GT(executor->tasks, 1);
    EXPECT_EQ(testing::difference_in_bits({{expected.begin()->first, loss}}, expected), "");
  }
  BackwardsExecutor too_large(4);
  EXPECT_THAT(
      error_of([&] {
        call.run({.inputs = std::vector{x.data(), x.data()}, .outputs = std::vector{x.data()}, .executor = &too_large});
      }),
      HasSubstr("the executor has 4 threads, but the call was bound for 3"));
}

TEST(CallCache, FindsACallAgainByAllThatDecidesIt) {
  CallCache<> cache(Registry().op("huber_loss"), 4);
  const Shape two = {2};
  const Shape three = {3};
  const Types types(2, TypeView{DType::float32, two});
  const auto first = cache.bind({types});
  EXPECT_EQ(cache.bind({Types(2, TypeView{DType::float32, Shape{2}})}), first);
  EXPECT_NE(cache.bind({Types(2, TypeView{DType::float32, three})}), first);
  EXPECT_NE(cache.bind({Types(2, TypeView{DType::float64, two})}), first);
  EXPECT_NE(cache.bind({types, std::vector<std::optional<Value>>{2.0}}), first);
  EXPECT_EQ(cache.bind({types}), first);
  EXPECT_NE(cache.bind({types, {}, std::vector<std::string>{"Residual"}}), first);
  EXPECT_FALSE(first->fits({types}, {.threads = 2}));
  EXPECT_NE(cache.bind({types}), first) << "the oldest has made room";
}

TEST(InferOutputs, TiesEachDimensionToAnInput) {
  const Shape unknown = {kUnknownDim, 3};
  const auto outputs =
      infer_outputs(load_ops(test_plugin("v1_0_times_2"))[0], {Types{TypeView{DType::float32, unknown}}});
  EXPECT_EQ(outputs[0].value().type.shape, unknown);
  EXPECT_EQ(outputs[0].value().rules[1].input, 0);
  EXPECT_EQ(outputs[0].value().rules[1].axis, 1);
}

TEST(GradientWiring, SaysWhatTheGradientOpReadsAndGives) {
  using Kind = GradientWiring::Source::Kind;
  const Op op = Registry().op("huber_loss");
  const OpSchema& gradient = op.gradient().value().schema();
  const GradientWiring& wiring = *op.gradient_wiring();
  const size_t out = output_position(op.schema(), "Out");

  EXPECT_EQ(wiring.reads[input_position(gradient, "Y")].kind, Kind::input);
  EXPECT_EQ(wiring.reads[input_position(gradient, "Y")].port, input_position(op.schema(), "Y"));
  EXPECT_EQ(wiring.reads[input_position(gradient, "Out@GRAD")].kind, Kind::upstream);
  EXPECT_EQ(wiring.upstreams[out], input_position(gradient, "Out@GRAD"));
  EXPECT_EQ(wiring.upstreams[output_position(op.schema(), "Residual")], std::nullopt);
  EXPECT_THAT(wiring.gradients, ElementsAre(output_position(gradient, "X@GRAD"), output_position(gradient, "Y@GRAD")));
  EXPECT_EQ(wiring.offered[out], output_position(gradient, "Out"));
  EXPECT_EQ(wiring.attributes[attribute_position(gradient, "delta")], attribute_position(op.schema(), "delta"));
  EXPECT_EQ(differentiated_input(gradient, output_position(gradient, "Y@GRAD")), input_position(gradient, "Y"));
  EXPECT_EQ(op.gradient().value().gradient().value().gradient_wiring(), nullptr);
}

std::optional<ErrorKind> kind_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error.kind();
  }
}

TEST(ErrorKind, SaysWhoCanMendIt) {
  using enum ErrorKind;
  const ScratchFolder folder;
  Host host;
  const Tensor three = Tensor::of<float>({1, 3}, {1, 2, 3});
  const Tensors bad_label = {{"Logits", three}, {"Label", Tensor::of<int64_t>({1}, {3})}};
  EXPECT_EQ(kind_of([&] { host.op("huber_loss").call({{"X", three}, {"Y", three.reshaped({3})}}); }), bad_call);
  EXPECT_EQ(kind_of([&] { host.op("label_smooth_cross_entropy").call(bad_label); }), bad_data);
  EXPECT_EQ(kind_of([&] { host.load(folder.write("p.json", "{")); }), bad_file);
  EXPECT_EQ(kind_of([&] { load_ops(test_plugin("short_struct")); }), bad_file);
  EXPECT_EQ(kind_of([&] { host.load(folder.path() / "none.json"); }), not_found);
  EXPECT_EQ(kind_of([&] { host.parse(stretch_pipeline()); }), not_found);
  EXPECT_EQ(kind_of([&] { host.op("huber_loss", "9"); }), not_found);
  EXPECT_EQ(kind_of([&] { host.parse(std::string(100, '[')); }), limit);
  EXPECT_EQ(kind_of([&] { load_ops(test_plugin("fails_on_three"))[0].call({{"X", three}}); }), plugin_failure);
  EXPECT_EQ(kind_of([&] { three.to({DeviceKind::cuda, 99}); }), device_failure);
}

TEST(Cancellation, EndsALongRunAndLeavesTheSessionUsable) {
  Host host;
  Session session(host.load(configs_folder() / "query_rank_loss.json"));
  const auto query_of = [](int64_t rows) -> Tensors {
    const Tensor scores = testing::random_uniform({rows}, 1).as(DType::float32);
    return {{"score", scores}, {"relevance", scores}, {"offsets", Tensor::of<int64_t>({2}, {0, rows})}};
  };
  session.set_inputs(query_of(30));
  const std::vector<double> expected = session.run().begin()->second.to_doubles();

  const std::stop_source stop;
  session.cancel_on(stop.get_token());
  session.set_inputs(query_of(2'000'000));  // Hours of pairs.
  const std::jthread stopping([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    stop.request_stop();
  });
  EXPECT_THAT(error_of([&] { session.run(); }), HasSubstr("the run was cancelled"));

  session.cancel_on({});
  session.set_inputs(query_of(30));
  EXPECT_EQ(session.run().begin()->second.to_doubles(), expected);
}

}  // namespace
}  // namespace opdock
