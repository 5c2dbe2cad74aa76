// Single kernels whose tensors fit in the cache, and the host's cost for each call.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <opdock/host.h>

#include <random>

#include "call/invocation.h"

namespace {

using opdock::Tensor;

Tensor random_floats(const opdock::Shape& shape) {
  Tensor tensor = Tensor::filled({opdock::DType::float32, shape}, 0);
  std::mt19937 generator(1);
  std::uniform_real_distribution<float> uniform;
  for (float& element : tensor.elements<float>()) element = uniform(generator);
  return tensor;
}

// Runs one of configs/. Its floating inputs are random, and its labels and offsets are given.
void time_config(benchmark::State& state, std::string_view name, const opdock::Tensors& inputs, int64_t items) {
  opdock::Host host({.threads = 1});
  opdock::Session session(host.load(fmt::format(OPDOCK_CONFIGS "/{}.json", name)));
  session.set_inputs(inputs);
  for ([[maybe_unused]] const auto turn : state) session.run();
  state.SetItemsProcessed(state.iterations() * items);
}

void pointwise(benchmark::State& state, std::string_view name) {
  opdock::Tensors inputs;
  const auto info = opdock::Host().load(fmt::format(OPDOCK_CONFIGS "/{}.json", name)).info();
  for (const auto& [input, type] : info->inputs) {
    opdock::Shape shape = type.shape;
    std::ranges::replace(shape, opdock::kUnknownDim, state.range(0));
    inputs[input] = random_floats(shape);
  }
  time_config(state, name, inputs, state.range(0));
}
BENCHMARK_CAPTURE(pointwise, huber_loss, "huber_loss")->Arg(1)->Arg(4096);
BENCHMARK_CAPTURE(pointwise, log_loss, "log_loss")->Arg(1)->Arg(4096);
BENCHMARK_CAPTURE(pointwise, log_loss_with_logits, "log_loss_with_logits")->Arg(1)->Arg(4096);
BENCHMARK_CAPTURE(pointwise, rank_loss, "rank_loss")->Arg(1)->Arg(4096);

// The one kernel that pointwise/huber_loss/1 runs. The difference is what the host adds to a planned node.
void kernel_alone(benchmark::State& state) {
  using namespace opdock;
  const Op op = Host().op("huber_loss_grad");
  const Tensor element = random_floats({1, 1});
  const Tensor upstream = random_floats({});
  const Tensor slope = random_floats({1, 1});
  const Tensor loss = random_floats({});
  const std::shared_ptr<Executor> threads = make_thread_pool(1);
  prepare_for(op, kCpu);
  const BoundAttributes attributes(op.schema(), {{"delta", 1.5}, {"reduction", "mean"}});
  Invocation kernel(op, attributes, {&element.type(), &element.type(), &upstream.type()},
                    {&slope.type(), nullptr, &loss.type()}, {kCpu, best_isa(), threads.get()});
  const Tensor workspace({DType::boolean, {static_cast<int64_t>(kernel.workspace_size())}});
  kernel.set_workspace(workspace.data());
  kernel.set_input(0, element.data());
  kernel.set_input(1, element.data());
  kernel.set_input(2, upstream.data());
  kernel.set_output(0, slope.data());
  kernel.set_output(2, loss.data());
  for ([[maybe_unused]] const auto turn : state) kernel.run();
}
BENCHMARK(kernel_alone);

void crf(benchmark::State& state, std::string_view name) {
  const int64_t sequences = state.range(0);
  const int64_t steps = state.range(1);
  const int64_t tags = state.range(2);
  std::vector<int64_t> offsets;
  for (int64_t sequence = 0; sequence <= sequences; ++sequence) offsets.push_back(sequence * steps);
  time_config(state, name,
              {{"Emission", random_floats({sequences * steps, tags})},
               {"Transition", random_floats({tags + 2, tags})},
               {"Label", Tensor::filled({opdock::DType::int64, {sequences * steps, 1}}, 0)},
               {"Offsets", Tensor::of({sequences + 1}, offsets)}},
              sequences * steps);
}

void crf_shapes(benchmark::internal::Benchmark* family) {
  family->ArgNames({"sequences", "steps", "tags"})->Args({1, 20, 9})->Args({32, 128, 9})->Args({8, 32, 73});
}
BENCHMARK_CAPTURE(crf, loss, "linear_chain_crf")->Apply(crf_shapes);
BENCHMARK_CAPTURE(crf, decoding, "crf_decoding")->Apply(crf_shapes);
BENCHMARK_CAPTURE(crf, marginals, "crf_marginals")->Apply(crf_shapes);
BENCHMARK_CAPTURE(crf, nbest, "crf_nbest")->Apply(crf_shapes);

}  // namespace

BENCHMARK_MAIN();
