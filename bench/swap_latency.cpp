// How soon a copied plugin is live, and what swapping does to the latency of calls.
#include <fmt/format.h>
#include <opdock/host.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr int kSwaps = 100;
constexpr int64_t kElements = 100'000;

double percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size() - 1))];
}

// Microseconds for each call that one thread makes while `meanwhile` runs.
template <class Action>
std::vector<double> latencies_during(const opdock::Pipeline& pipeline, const Action& meanwhile) {
  std::vector<double> latencies;
  std::jthread caller([&](const std::stop_token& stop) {
    opdock::Session session(pipeline);
    session.set_input("x", opdock::Tensor::filled({opdock::DType::float32, {kElements}}, 1));
    while (!stop.stop_requested()) {
      const Clock::time_point start = Clock::now();
      session.run();
      latencies.push_back(1000 * Milliseconds(Clock::now() - start).count());
    }
  });
  meanwhile();
  caller = {};
  return latencies;
}

}  // namespace

int main() {
  const fs::path folder = fs::temp_directory_path() / fmt::format("opdock-swaps-{}", getpid());
  fs::create_directory(folder);
  const auto install = [&](uint32_t minor) {
    fs::copy_file(fmt::format(OPDOCK_HOME "/test_plugins/times_{}.so", minor), folder / "times.so",
                  fs::copy_options::overwrite_existing);
  };
  install(2);
  opdock::Host host({.plugins = {folder}, .threads = 1});
  const opdock::Pipeline pipeline = host.parse(R"({"format": 1, "inputs": {"x": {"dtype": "float32", "shape": ["N"]}},
      "nodes": [{"op": "times", "inputs": {"X": "x"}, "outputs": {"Out": "y"}}], "loss": "y", "outputs": ["y", "x@GRAD"]})");
  host.watch();

  std::vector<double> delays;
  const std::vector<double> quiet =
      latencies_during(pipeline, [] { std::this_thread::sleep_for(std::chrono::seconds(4)); });
  const std::vector<double> swapping = latencies_during(pipeline, [&] {
    for (int swap = 0; swap < kSwaps; ++swap) {
      const uint32_t minor = 3 - swap % 2;
      install(minor);
      const Clock::time_point closed = Clock::now();
      while (pipeline.info()->nodes[0].version.minor != minor)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      delays.push_back(Milliseconds(Clock::now() - closed).count());
    }
  });
  fs::remove_all(folder);

  fmt::print("From the file's close until it is live, over {} swaps: median {:.0f} ms, longest {:.0f} ms\n", kSwaps,
             percentile(delays, 0.5), percentile(delays, 1));
  fmt::print("99th percentile of a call: {:.1f} us without swaps, and {:.1f} us during them ({:.2f} times)\n",
             percentile(quiet, 0.99), percentile(swapping, 0.99), percentile(swapping, 0.99) / percentile(quiet, 0.99));
}
