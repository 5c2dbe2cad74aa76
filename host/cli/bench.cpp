#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "cli/loaded_run.h"
#include "core/file.h"

namespace opdock::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr size_t kFewestSamples = 5;
// Shorter runs are timed several at a time, so that reading the clock does not count.
constexpr double kShortestSampleMicroseconds = 20;

double microseconds_per_run(Session& session, int runs) {
  const Clock::time_point start = Clock::now();
  for (int run = 0; run < runs; ++run) session.run();
  return Microseconds(Clock::now() - start).count() / runs;
}

std::vector<double> sample_for(double seconds, size_t fewest, Session& session, int runs) {
  std::vector<double> samples;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (samples.size() < fewest || Clock::now() < end) samples.push_back(microseconds_per_run(session, runs));
  std::ranges::sort(samples);
  return samples;
}

}  // namespace

void bench(const HostOptions& options, const RunArguments& arguments, double seconds, bool json) {
  LoadedRun loaded(options, arguments);
  loaded.run();
  Session& session = loaded.session();
  const double warm = sample_for(seconds / 10, 1, session, 1).front();
  const int runs = 1 + static_cast<int>(kShortestSampleMicroseconds / std::max(warm, 0.01));
  const std::vector<double> samples = sample_for(seconds, kFewestSamples, session, runs);

  const double median = samples[samples.size() / 2];
  const std::vector<KernelCount> counts = session.run_and_count();
  if (json) {
    auto by_op = nlohmann::json::object();
    for (const KernelCount& count : counts) by_op[count.op][count.name] = count.value;
    fmt::print(R"({{"median_us": {:.4f}, "min_us": {:.4f}, "runs": {}, "scratch_bytes": {}, "counters": {}}})"
               "\n",
               median, samples.front(), samples.size() * runs, session.scratch_bytes(),
               by_op.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    return;
  }
  fmt::print("median {:.3f} us, fastest {:.3f} us, over {} runs, with {} of scratch memory\n", median, samples.front(),
             samples.size() * runs, text_of_bytes(session.scratch_bytes()));
  for (const KernelCount& count : counts) fmt::print("{} counted {} as {}\n", count.op, count.value, count.name);
}

}  // namespace opdock::cli
