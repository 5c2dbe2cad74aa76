// How two versions of an op differ in their answers and their speed.
#include <opdock/testing.h>

#include <chrono>

#include "check/checks.h"
#include "core/fail.h"
#include "load/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

using Clock = std::chrono::steady_clock;

DType usual_dtype(const Op& op) {
  return testing::has_kernel(op, DeviceKind::cpu, DType::float32) ? DType::float32 : testing::exact_dtype(op);
}

Verdict unless_refused(const std::function<Verdict()>& compare) {
  Verdict verdict;
  const std::string refusal = testing::error_of([&] { verdict = compare(); });
  return refusal.empty() ? verdict : Verdict{Status::skipped, "they do not take the same inputs: " + refusal};
}

}  // namespace

Verdict compare_results(const Op& earlier, const Op& later) {
  constexpr double kRounding = 1e-5;
  const std::vector<Sample> samples = samples_of(earlier);
  if (samples.empty()) return {Status::skipped, "the earlier version has neither examples nor random inputs"};
  return unless_refused([&]() -> Verdict {
    bool same_bits = true;
    for (const Sample& sample : samples) {
      const Tensors inputs = inputs_as(earlier.schema(), sample.inputs, usual_dtype(earlier));
      const std::vector<std::string> outputs = testing::all_outputs(earlier, inputs, sample.attributes);
      const Tensors before = earlier.call(inputs, sample.attributes, outputs);
      const Tensors after = later.call(inputs, sample.attributes, outputs);
      same_bits &= testing::difference_in_bits(after, before).empty();
      const std::string found = testing::difference(after, before, kRounding);
      if (!found.empty()) return {Status::noted, fmt::format("they differ: with {}, {} as before", sample.name, found)};
    }
    return {Status::passed, same_bits ? "the same bits" : "the same but for rounding"};
  });
}

Verdict compare_speed(const Op& earlier, const Op& later) {
  constexpr int64_t kSize = 200'000;
  constexpr auto kTime = std::chrono::milliseconds(200);
  const std::optional<Sample> sample = random_sample(earlier, kSize, 1);
  if (!sample) return {Status::skipped, "the earlier version describes no random inputs"};
  const Tensors inputs = inputs_as(earlier.schema(), sample->inputs, usual_dtype(earlier));
  return unless_refused([&]() -> Verdict {
    // They take turns, so that a busy machine slows both alike.
    std::pair<const Op*, double> fastest[] = {{&earlier, 1e300}, {&later, 1e300}};
    const Clock::time_point end = Clock::now() + kTime;
    do {
      for (auto& [op, microseconds] : fastest) {
        const Clock::time_point start = Clock::now();
        op->call(inputs, sample->attributes);
        microseconds = std::min(microseconds, std::chrono::duration<double, std::micro>(Clock::now() - start).count());
      }
    } while (Clock::now() < end);
    return {Status::noted,
            fmt::format("{:.2f} times as fast: {:.0f} us, and before {:.0f} us, with {}",
                        fastest[0].second / fastest[1].second, fastest[1].second, fastest[0].second, sample->name)};
  });
}

}  // namespace opdock::check
