#include <opdock/opdock.h>

#include <array>
#include <cmath>
#include <thread>

#include "core/backend.h"
#include "support/scratch.h"

namespace opdock {
namespace {

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

class Array {
 public:
  Array(const Tensor& tensor) : tensor_(tensor), shape_(tensor.shape()) {}

  const Tensor& tensor() const { return tensor_; }
  DLTensor* lent() {
    const uint8_t code = is_floating(tensor_.dtype()) ? kDLFloat : kDLInt;
    described_ = {tensor_.data(),
                  {tensor_.device().is_cpu() ? kDLCPU : kDLCUDA, 0},
                  static_cast<int>(shape_.size()),
                  {code, static_cast<uint8_t>(8 * size_of(tensor_.dtype())), 1},
                  shape_.data(),
                  nullptr,
                  0};
    return &described_;
  }

 private:
  Tensor tensor_;
  Shape shape_;
  DLTensor described_{};
};

struct Arguments {
  std::vector<opdock_named_tensor> inputs;
  std::vector<opdock_named_tensor> outputs;
  std::vector<opdock_named_value> attributes{};
  opdock_arguments table{};

  opdock_arguments* lent() {
    table = {sizeof table,   inputs.size(),  inputs.data(),   attributes.size(),    attributes.data(),
             outputs.size(), outputs.data(), table.workspace, table.workspace_size, table.stream};
    return &table;
  }
};

class CApi : public ::testing::Test {
 protected:
  // Such as "bad_call: the reason", or "ok".
  std::string outcome(opdock_status status) const {
    return opdock_status_name(status) + (status == OPDOCK_OK ? "" : ": " + std::string(reason.data()));
  }

  template <class T, class Make, class... Given>
  Handle<T> make(void (*destroy)(T*), Make function, Given... given) {
    T* made = nullptr;
    EXPECT_EQ(outcome(function(given..., &made, &error)), "ok");
    return {made, destroy};
  }
  Handle<opdock_live_op> live(const char* name) {
    return make(opdock_live_op_destroy, opdock_live_op_create, host.get(), name, nullptr);
  }
  Handle<opdock_pinned_op> pin(const Handle<opdock_live_op>& op) {
    return make(opdock_pinned_op_destroy, opdock_live_op_pin, op.get());
  }
  std::string call(const Handle<opdock_pinned_op>& op, Arguments arguments) {
    return outcome(opdock_pinned_op_call(op.get(), arguments.lent(), &error));
  }

  std::array<char, 512> reason{};
  opdock_error error{sizeof error, 512, reason.data()};
  ScratchFolder folder;
  std::string home = test_home();
  opdock_host_options options{sizeof options, 2, 0, home.c_str()};
  Handle<opdock_host> host = make(opdock_host_destroy, opdock_host_create, &options);
  Array x = Tensor::of<float>({2}, {1, 5});
  Array y = Tensor::of<float>({2}, {2, 0});
  Array out = Tensor::of<float>({2}, {0, 0});
};

TEST_F(CApi, CallsAnOpAndItsGradient) {
  const auto huber = pin(live("huber_loss"));
  host.reset();
  opdock_value delta{};
  delta.struct_size = sizeof delta;
  delta.type = OPDOCK_VALUE_DOUBLE;
  delta.real = 1.5;
  Arguments arguments{{{"Y", y.lent()}, {"X", x.lent()}}, {{"Out", out.lent()}}, {{"delta", &delta}}};
  EXPECT_EQ(call(huber, arguments), "ok");
  EXPECT_THAT(out.tensor().to_doubles(), ElementsAre(0.5, 6.375));

  std::array<int64_t, OPDOCK_MOST_AXES> shape{};
  DLTensor inferred{};
  inferred.shape = shape.data();
  EXPECT_EQ(outcome(opdock_pinned_op_infer(huber.get(), arguments.lent(), "Residual", &inferred, &error)), "ok");
  EXPECT_EQ(std::tuple(inferred.ndim, shape[0], inferred.dtype.code, inferred.dtype.bits),
            std::tuple(1, 2, kDLFloat, 32));

  Array slopes = Tensor::of<float>({2}, {0, 0});
  Array upstream = Tensor::of<float>({2}, {1, 2});
  arguments.inputs.insert(arguments.inputs.end(), {{"Out", out.lent()}, {"Out@GRAD", upstream.lent()}});
  arguments.outputs = {{"X@GRAD", slopes.lent()}};
  const auto gradient = make(opdock_pinned_op_destroy, opdock_pinned_op_gradient, huber.get());
  EXPECT_EQ(call(gradient, arguments), "ok");
  EXPECT_THAT(slopes.tensor().to_doubles(), ElementsAre(-1, 3));
  arguments.inputs.push_back({"Residual@GRAD", upstream.lent()});
  EXPECT_THAT(call(gradient, arguments), HasSubstr(R"(it has no input "Residual@GRAD")"));

  char* json = nullptr;
  EXPECT_EQ(outcome(opdock_pinned_op_describe(huber.get(), &json, &error)), "ok");
  EXPECT_THAT(json, HasSubstr(R"("gradient": "huber_loss_grad")"));
  opdock_json_destroy(json);
}

TEST_F(CApi, RefusesATensorThatItWouldMisread) {
  const auto huber = pin(live("huber_loss"));
  const auto with_x = [&](const std::function<void(DLTensor&)>& change) {
    DLTensor changed = *x.lent();
    change(changed);
    return call(huber, {{{"X", &changed}, {"Y", y.lent()}}, {{"Out", out.lent()}}});
  };
  int64_t two = 2;
  int64_t unknown = -1;
  EXPECT_THAT(with_x([&](DLTensor& t) { t.strides = &two; }), HasSubstr("X: axis 0 has a stride of 2, not 1"));
  EXPECT_THAT(with_x([&](DLTensor& t) { t.shape = &unknown; }), HasSubstr("negative dimension"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.shape = nullptr; }), HasSubstr("X: its shape is NULL"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.data = nullptr; }), HasSubstr("X: its data is NULL"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.byte_offset = 1; }), HasSubstr("not aligned"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.ndim = 17; }), HasSubstr("its ndim is 17"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.dtype.lanes = 4; }), HasSubstr("4 lanes"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.device.device_type = kDLVulkan; }), HasSubstr("its device has type 7"));
  EXPECT_THAT(with_x([](DLTensor& t) { t.device.device_type = kDLCUDA; }), HasSubstr("Y is on cpu"));
  EXPECT_THAT(with_x([&](DLTensor& t) { t.data = out.tensor().data(); }), HasSubstr("Out overlaps X"));

  Array three = Tensor::of<float>({3}, {9, 1, 5});
  EXPECT_EQ(with_x([&](DLTensor& t) { t.data = three.tensor().data(), t.byte_offset = sizeof(float); }), "ok");
  EXPECT_THAT(out.tensor().to_doubles(), ElementsAre(0.5, 4.5));
  EXPECT_THAT(call(huber, {{{"X", x.lent()}, {"Y", y.lent()}}, {{"Out", three.lent()}}}),
              HasSubstr("the output Out is float32 [2], but was given a tensor of float32 [3]"));
  EXPECT_THAT(call(huber, {{{"X", x.lent()}, {"X", y.lent()}}, {{"Out", out.lent()}}}), HasSubstr("X is given twice"));
  EXPECT_THAT(call(huber, {{{"X", x.lent()}, {"Y", y.lent()}}, {}}), HasSubstr("no output is given"));
}

TEST_F(CApi, EachKindOfErrorHasAStatus) {
  using ::testing::StartsWith;
  opdock_live_op* op = nullptr;
  opdock_pipeline* pipeline = nullptr;
  EXPECT_THAT(outcome(opdock_live_op_create(host.get(), "hubr_loss", nullptr, &op, &error)),
              StartsWith("not_found: no plugin"));
  EXPECT_EQ(outcome(opdock_live_op_create(nullptr, "huber_loss", nullptr, &op, &error)), "bad_call: host is NULL");
  EXPECT_EQ(opdock_pipeline_parse(host.get(), "{", nullptr, &pipeline, nullptr), OPDOCK_BAD_FILE);
  EXPECT_EQ(opdock_pipeline_parse(host.get(), std::string(99, '[').c_str(), nullptr, &pipeline, &error), OPDOCK_LIMIT);
  EXPECT_EQ(opdock_pipeline_parse(host.get(), stretch_pipeline().c_str(), "cuda:99", &pipeline, &error),
            OPDOCK_DEVICE_FAILURE);
  EXPECT_EQ(opdock_host_add_plugins(host.get(), folder.write("text.so", "text").c_str(), &error), OPDOCK_BAD_FILE);
  EXPECT_TRUE(op == nullptr && pipeline == nullptr);

  Array three = Tensor::of<float>({1, 3}, {1, 2, 3});
  Array label = Tensor::of<int64_t>({1}, {3});
  Array loss = Tensor::of<float>({1}, {0});
  EXPECT_THAT(call(pin(live("label_smooth_cross_entropy")),
                   {{{"Logits", three.lent()}, {"Label", label.lent()}}, {{"Loss", loss.lent()}}}),
              StartsWith("bad_data: label_smooth_cross_entropy"));
  opdock_host_add_plugins(host.get(), test_plugin("fails_on_three").c_str(), &error);
  Array tripled = three.tensor().clone();
  EXPECT_THAT(call(pin(live("stretch")), {{{"X", three.lent()}}, {{"Out", tripled.lent()}}}),
              StartsWith("plugin_failure: "));

  opdock_pipeline_parse(host.get(), "\xe0", nullptr, &pipeline, &error);
  EXPECT_THAT(reason.data(), HasSubstr("last read: '?'"));
  options.home = "/nowhere";
  opdock_host* homeless = nullptr;
  EXPECT_EQ(opdock_host_create(&options, &homeless, &error), OPDOCK_NOT_FOUND);

  error.capacity = std::string_view("there is no device \"é").size();
  opdock_pipeline_parse(host.get(), "{}", "é", &pipeline, &error);
  EXPECT_STREQ(reason.data(), "there is no device \"") << "it is cut between characters";
}

TEST_F(CApi, APinKeepsItsVersionAndAnIdleOpKeepsNone) {
  opdock_host_add_plugins(host.get(), folder.install("v1_0_times_2", "swapped.so").c_str(), &error);
  std::vector<std::string> kinds;
  const opdock_listener listener = [](void* list, const char* kind, const char* /*file*/, const char* /*message*/) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(kind);
  };
  opdock_host_set_listener(host.get(), listener, &kinds, &error);
  const auto stretch = live("stretch");
  auto old = pin(stretch);
  folder.install("v1_1_times_3", "swapped.so");
  opdock_host_reload(host.get(), &error);
  EXPECT_EQ(call(old, {{{"X", x.lent()}}, {{"Out", out.lent()}}}), "ok");
  EXPECT_THAT(out.tensor().to_doubles(), ElementsAre(2, 10));
  old.reset();
  EXPECT_EQ(mapped_copies("swapped.so"), 1);
  EXPECT_STREQ(opdock_pinned_op_version(pin(stretch).get()), "1.1.0");
  opdock_host_reload(host.get(), &error);
  EXPECT_THAT(kinds, ElementsAre("loaded", "unloaded"));
  opdock_host_set_listener(host.get(), nullptr, nullptr, &error);
}

TEST_F(CApi, AListenerCannotStopItsOwnThread) {
  struct Attempt {
    opdock_host* host;
    std::atomic<opdock_status> status = OPDOCK_OK;
  } attempt{host.get()};
  const opdock_listener listener = [](void* context, const char* /*kind*/, const char* /*file*/,
                                      const char* /*message*/) {
    static_cast<Attempt*>(context)->status = opdock_host_unwatch(static_cast<Attempt*>(context)->host, nullptr);
  };
  opdock_host_set_listener(host.get(), listener, &attempt, &error);
  opdock_host_watch(host.get(), &error);
  EXPECT_TRUE(soon([&] { return attempt.status == OPDOCK_BAD_CALL; }));
  host.reset();
}

TEST_F(CApi, ThreadsShareAnOpWhileItIsSwapped) {
  opdock_host_add_plugins(host.get(), folder.install("v1_0_times_2").c_str(), &error);
  const auto stretch = live("stretch");
  const auto work = [&](const std::stop_token& stop) {
    Array one = Tensor::of<float>({1}, {1});
    Array result = Tensor::of<float>({1}, {0});
    Arguments arguments{{{"X", one.lent()}}, {{"Out", result.lent()}}};
    while (!stop.stop_requested()) {
      opdock_pinned_op* pinned = nullptr;
      ASSERT_EQ(opdock_live_op_pin(stretch.get(), &pinned, nullptr), OPDOCK_OK);
      EXPECT_EQ(opdock_pinned_op_call(pinned, arguments.lent(), nullptr), OPDOCK_OK);
      EXPECT_EQ(result.tensor().to_doubles()[0], opdock_pinned_op_version(pinned) == std::string("1.0.0") ? 2 : 3);
      opdock_pinned_op_destroy(pinned);
    }
  };
  const std::jthread workers[] = {std::jthread(work), std::jthread(work)};
  for (int swap = 0; swap < 10; ++swap) {
    folder.install(swap % 2 == 0 ? "v1_1_times_3" : "v1_0_times_2");
    EXPECT_EQ(opdock_host_reload(host.get(), nullptr), OPDOCK_OK);
  }
}

TEST_F(CApi, RunsAPipeline) {
  const std::string file = configs_folder() / "huber_loss.json";
  const auto pipeline = make(opdock_pipeline_destroy, opdock_pipeline_load, host.get(), file.c_str(), "cpu");
  const auto session = make(opdock_session_destroy, opdock_session_create, pipeline.get());
  Array prediction = x.tensor().reshaped({2, 1});
  Array target = y.tensor().reshaped({2, 1});
  const opdock_named_tensor inputs[] = {
      {"prediction", prediction.lent()}, {"target", target.lent()}, {"other", nullptr}};
  const DLTensor* loss = nullptr;
  EXPECT_EQ(outcome(opdock_session_run(session.get(), 3, inputs, &error)), "ok");
  ASSERT_EQ(outcome(opdock_session_output(session.get(), "loss", &loss, &error)), "ok");
  EXPECT_EQ(*static_cast<float*>(loss->data), 3.4375);
  EXPECT_THAT(outcome(opdock_session_run(session.get(), 1, inputs, &error)), HasSubstr("inputs.target: no data"));
  EXPECT_THAT(outcome(opdock_session_output(session.get(), "loss", &loss, &error)), HasSubstr("its last run failed"));

  char* json = nullptr;
  opdock_pipeline_describe(pipeline.get(), &json, &error);
  EXPECT_THAT(json, HasSubstr(R"("name": "prediction")"));
  opdock_json_destroy(json);
}

TEST_F(CApi, QueuesWorkOnTheCallersStreamAndReportsBadDataLater) {
  if (const std::string why = why_unavailable(kCuda); !why.empty()) {
    ASSERT_EQ(std::getenv("OPDOCK_REQUIRE_GPU"), nullptr) << why;
    GTEST_SKIP() << why;
  }
  const auto entropy = live("label_smooth_cross_entropy");
  const std::unique_ptr<Queue> queue = make_queue(kCuda);
  Array logits = Tensor::of<float>({1, 2}, {0, 0}).to(kCuda);
  Array loss = Tensor({DType::float32, {1}}, kCuda);
  for (const int64_t label : {7, 1, 7, 1}) {
    const auto pinned = pin(entropy);
    Array labels = Tensor::of<int64_t>({1}, {label}).to(kCuda);
    Arguments arguments{{{"Logits", logits.lent()}, {"Label", labels.lent()}}, {{"Loss", loss.lent()}}};
    opdock_pinned_op_workspace_size(pinned.get(), arguments.lent(), &arguments.table.workspace_size, &error);
    const std::shared_ptr<void> workspace = allocate(kCuda, arguments.table.workspace_size);
    arguments.table.workspace = workspace.get();
    arguments.table.stream = queue->stream();
    EXPECT_EQ(call(pinned, arguments), "ok");
    queue->wait();
    EXPECT_THAT(outcome(opdock_pinned_op_take_gpu_fault(pinned.get(), &error)),
                HasSubstr(label == 7 ? "Label[0] is 7" : "ok"));
    EXPECT_THAT(loss.tensor().to_doubles()[0], ::testing::NanSensitiveDoubleNear(label == 7 ? NAN : std::log(2), 1e-6));
  }
}

}  // namespace
}  // namespace opdock
