#include <cmath>
#include <cstdlib>
#include <thread>

#include "support/scratch.h"

namespace opdock {
namespace {

// Every device that this build can use: with the CUDA harness linked in, that includes "cuda".
std::vector<Device> devices() {
  const bool with_gpu = why_unavailable(kCuda).empty() || std::getenv("OPDOCK_REQUIRE_GPU");
  return with_gpu ? std::vector{kCpu, kCuda} : std::vector{kCpu};
}

std::string config(const std::string& nodes, const std::string& ending, const std::string& more_inputs = "") {
  return R"({"format": 1, "inputs": {)" + more_inputs +
         R"("a": {"dtype": "float64", "shape": ["N"]}, "b": {"dtype": "float64", "shape": ["N"]}},
      "nodes": [)" +
         nodes + "], " + ending + "}";
}

std::string huber(const std::string& x, const std::string& y, const std::string& out) {
  return R"({"op": "huber_loss", "attrs": {"delta": 1e9}, "inputs": {"X": ")" + x + R"(", "Y": ")" + y +
         R"("}, "outputs": {"Out": ")" + out + R"("}})";
}

Tensors inputs() { return {{"a", Tensor::of<double>({2}, {1, 2})}, {"b", Tensor::of<double>({2}, {3, 6})}}; }

TEST(Session, ItsOwnResultCanBeItsNextInput) {
  const std::string product = R"({"format": 1, "outputs": ["y"],
    "inputs": {"x": {"dtype": "float32", "shape": ["N", 2]}, "w": {"dtype": "float32", "shape": [2, "M"]}},
    "nodes": [{"op": "linear", "inputs": {"X": "x", "Weight": "w"}, "outputs": {"Out": "y"}}]})";
  Session session(Host().parse(product));
  session.set_inputs(
      {{"x", Tensor::filled({DType::float32, {3, 2}}, 1)}, {"w", Tensor::filled({DType::float32, {2, 2}}, 1)}});
  const Tensor& first = session.run().at("y");
  session.set_input("x", Tensor(first.type(), first.data()));
  EXPECT_EQ(session.run().at("y").to_doubles(), std::vector<double>(6, 4));
  EXPECT_EQ(session.run().at("y").to_doubles(), std::vector<double>(6, 8));
  session.set_input("w", Tensor::filled({DType::float32, {2, 5}}, 1));
  EXPECT_EQ(session.run().at("y").to_doubles(), std::vector<double>(15, 16));
}

TEST(Pipeline, GradientsAddUpWhereAValueFansOut) {
  // With h = (b - a)^2 / 2, the loss is (a - h)^2 / 2. The nodes are out of order.
  const std::string text = config(huber("h", "a", "loss") + "," + huber("a", "b", "h"),
                                  R"("loss": "loss", "outputs": ["loss", "a@GRAD", "b@GRAD", "h@GRAD"])");
  for (const Device device : devices()) {
    const Tensors got = Host().parse(text, "p", device).run(inputs());
    EXPECT_THAT(got.at("loss").to_doubles(), ElementsAre(0.5, 18));
    EXPECT_THAT(got.at("h@GRAD").to_doubles(), ElementsAre(1, 6));
    EXPECT_THAT(got.at("a@GRAD").to_doubles(), ElementsAre(-3, -30));
    EXPECT_THAT(got.at("b@GRAD").to_doubles(), ElementsAre(2, 24));
  }
}

TEST(Pipeline, ALossOfAGradientHasItsSecondDerivative) {
  // The slope is b * (a - 0), so the loss is (a * b)^2 / 2.
  const std::string slope = R"({"op": "huber_loss_grad", "attrs": {"delta": 1e9},
      "inputs": {"X": "a", "Y": "zero", "Out@GRAD": "b"}, "outputs": {"X@GRAD": "slope"}})";
  const std::string text =
      config(slope + "," + huber("slope", "zero", "loss"), R"("loss": "loss", "outputs": ["a@GRAD", "b@GRAD"])",
             R"("zero": {"dtype": "float64", "shape": ["N"]}, )");
  Tensors given = inputs();
  given["zero"] = Tensor::filled({DType::float64, {2}}, 0);
  for (const Device device : devices()) {
    const Tensors got = Host().parse(text, "p", device).run(given);
    EXPECT_THAT(got.at("a@GRAD").to_doubles(), ElementsAre(9, 72));
    EXPECT_THAT(got.at("b@GRAD").to_doubles(), ElementsAre(3, 24));
  }
}

TEST(Gradients, AnOutputThatAGradientOpNeedsIsComputedUnasked) {
  const std::string node = R"({"op": "circle", "inputs": {"X": "a"}, "outputs": {"Sine": "loss"}})";
  const Tensors got = Host({.plugins = {test_plugin("sdk")}})
                          .parse(config(node, R"("loss": "loss", "outputs": ["a@GRAD"])"))
                          .run(inputs());
  EXPECT_THAT(got.at("a@GRAD").to_doubles(), ElementsAre(std::cos(1), std::cos(2)));
}

TEST(Pipeline, LossAndGradientTakeOnePassWhereNothingElseNeedsTheForwardNode) {
  const auto steps = [](const std::string& nodes, const std::string& outputs) {
    return Host().parse(config(nodes, R"("loss": "loss", "outputs": [)" + outputs + "]")).info()->steps;
  };
  const std::string one =
      R"({"op": "huber_loss", "inputs": {"X": "a", "Y": "b"}, "outputs": {"Out": "loss", "Residual": "r"}})";
  EXPECT_THAT(steps(one, R"("loss")"), ElementsAre("huber_loss"));
  EXPECT_THAT(steps(one, R"("a@GRAD")"), ElementsAre("huber_loss_grad"));
  EXPECT_THAT(steps(one, R"("loss", "a@GRAD")"), ElementsAre("huber_loss_grad"));
  EXPECT_THAT(steps(one, R"("r", "a@GRAD")"), ElementsAre("huber_loss", "huber_loss_grad"));
  EXPECT_THAT(steps(huber("a", "b", "h") + "," + huber("h", "b", "loss"), R"("loss", "a@GRAD")"),
              ElementsAre("huber_loss", "huber_loss_grad", "huber_loss_grad"));
}

TEST(Pipeline, ADeclaredUpstreamGradientReplacesTheOnes) {
  Tensors given = inputs();
  given["loss@GRAD"] = Tensor::of<double>({2}, {10, -1});
  const std::string text = config(huber("a", "b", "loss"), R"("loss": "loss", "outputs": ["b@GRAD", "loss@GRAD", "a"])",
                                  R"("loss@GRAD": {"dtype": "float64", "shape": ["N"]},)");
  for (const Device device : devices()) {
    const Tensors got = Host().parse(text, "p", device).run(given);
    EXPECT_THAT(got.at("b@GRAD").to_doubles(), ElementsAre(20, -4));
    EXPECT_THAT(got.at("loss@GRAD").to_doubles(), ElementsAre(10, -1));
    EXPECT_THAT(got.at("a").to_doubles(), ElementsAre(1, 2));
  }
}

TEST(Pipeline, RefusesAGradientThatWouldLeaveOutAPath) {
  const auto error = [](const std::string& nodes) {
    return error_of([&] { Host().parse(config(nodes, R"("loss": "loss", "outputs": ["a@GRAD"])")); });
  };
  EXPECT_THAT(error(R"({"op": "log_loss", "inputs": {"Predicted": "a", "Labels": "a"}, "outputs": {"Loss": "loss"}})"),
              HasSubstr("passes through its input Labels, but it has no gradient for that"));
  EXPECT_THAT(error(R"({"op": "huber_loss", "inputs": {"X": "a", "Y": "b"}, "outputs": {"Residual": "loss"}})"),
              HasSubstr("the loss depends on its output Residual, through which no gradient flows"));
}

TEST(Pipeline, DataMustFitWhatWasDeclared) {
  Session session(Host().parse(config(huber("a", "b", "loss"), R"("outputs": ["loss"])"), "p.json"));
  const auto error_with = [&](const Tensor& b) {
    session.set_input("b", b);
    return error_of([&] { session.run(); });
  };
  EXPECT_EQ(error_with(inputs()["b"]), "p.json: inputs.a: no data was given for it; it is declared as float64 [N]");
  session.set_input("a", inputs()["a"]);
  session.set_input("undeclared", Tensor());
  EXPECT_EQ(error_with(Tensor::of<float>({2}, {1, 2})),
            "p.json: inputs.b: it is declared as float64 [N], but the data is float32 [2]");
  EXPECT_EQ(error_with(Tensor::of<double>({1}, {1})),
            "p.json: inputs.b: it is declared as float64 [N], and the data is float64 [1], but N is 2 in a");
  EXPECT_EQ(error_with(inputs()["b"]), "");
}

TEST(Pipeline, BadDataIsReportedOnceAndTheNextRunIsClean) {
  const std::string text =
      R"({"format": 1, "inputs": {"e": {"dtype": "float32", "shape": [2, 1]}, "t": {"dtype": "float32", "shape": [3, 1]}, "l": {"dtype": "int32", "shape": [2]}},
      "nodes": [{"op": "linear_chain_crf", "inputs": {"Emission": "e", "Transition": "t", "Label": "l"}, "outputs": {"LogLikelihood": "loss"}}], "outputs": ["loss"]})";
  for (const Device device : devices()) {
    Session session(Host().parse(text, "p.json", device));
    session.set_inputs({{"e", Tensor::filled({DType::float32, {2, 1}}, 0)},
                        {"t", Tensor::filled({DType::float32, {3, 1}}, 0)},
                        {"l", Tensor::of<int32_t>({2}, {0, 5})}});
    EXPECT_EQ(
        error_of([&] { session.run(); }),
        "p.json: nodes[0] (linear_chain_crf 1.2.0): Label[1] is 5; a label must be a tag from 0 to 0, or ignore_index");
    session.set_input("l", Tensor::of<int32_t>({2}, {0, 0}));
    EXPECT_THAT(session.run().at("loss").to_doubles(), ElementsAre(0));
  }
}

TEST(Pipeline, BuffersAreReusedOnceTheirValuesAreDead) {
  std::string nodes = huber("a", "b", "v0");
  for (int node = 1; node < 20; ++node)
    nodes += "," + huber("v" + std::to_string(node - 1), "b", "v" + std::to_string(node));
  const Tensor ones = Tensor::filled({DType::float64, {1024}}, 1);
  Session session(Host().parse(config(nodes, R"("outputs": ["v19"])")));
  session.set_inputs({{"a", ones}, {"b", ones}});
  double want = 1;
  for (int node = 0; node < 20; ++node) want = (1 - want) * (1 - want) / 2;
  EXPECT_DOUBLE_EQ(session.run().at("v19").to_doubles().back(), want);
  EXPECT_LT(session.scratch_bytes(), 3 * ones.bytes());
}

TEST(Pipeline, AnAccumulatingOutputStartsEachRunAtZero) {
  Session session(Host({.plugins = {test_plugin("accumulating")}}).parse(stretch_pipeline()));
  session.set_input("x", Tensor::of<float>({1}, {4}));
  for (int run = 0; run < 2; ++run) EXPECT_THAT(session.run().at("y").to_doubles(), ElementsAre(8));
}

TEST(Pipeline, AnOutputCanBeAddedToTheCallersSums) {
  for (const char* plugin : {"accumulating", "v1_0_times_2"}) {
    Session session(Host({.plugins = {test_plugin(plugin)}}).parse(stretch_pipeline()));
    const Tensor sums = Tensor::of<float>({1}, {100});
    session.accumulate("y", sums);
    session.set_input("x", Tensor::of<float>({1}, {4}));
    session.run();
    session.run();
    EXPECT_THAT(sums.to_doubles(), ElementsAre(116));
    session.set_input("x", Tensor::of<float>({2}, {4, 4}));
    EXPECT_THAT(error_of([&] { session.run(); }), HasSubstr("y is float32 [2] on cpu, so it cannot be added"));
  }
}

TEST(Pipeline, ManyThreadsMayRunOneAtOnce) {
  for (const Device device : devices()) {
    const Pipeline pipeline =
        Host({.threads = 3})
            .parse(config(huber("a", "b", "loss"), R"("loss": "loss", "outputs": ["b@GRAD"])"), "p", device);
    std::vector<std::jthread> callers(4);
    for (int caller = 0; caller < 4; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        for (const int64_t size : {70'000, 5, 99'000}) {
          const Tensors got = pipeline.run({{"a", Tensor::filled({DType::float64, {size}}, 0)},
                                            {"b", Tensor::filled({DType::float64, {size}}, caller)}});
          EXPECT_TRUE(got.at("b@GRAD").to_doubles() == std::vector<double>(size, caller));
        }
      });
    }
  }
}

TEST(Pipeline, AskingForAMissingDeviceIsAnError) {
  const std::string text = config(huber("a", "b", "loss"), R"("outputs": ["loss"])");
  EXPECT_THAT(error_of([&] { Host().parse(text, "p", Device::named("cuda:99")); }),
              HasSubstr("the device cuda:99 cannot be used: "));
}

}  // namespace
}  // namespace opdock
