// Times the CRF on many shapes in one process, since starting a GPU takes longer than timing a shape.
//
//   crf_shapes DEVICE SECONDS
//
// For each line "loss|viterbi SEQUENCES STEPS TAGS" that it reads, it prints the median of SECONDS of runs, in ms.
// With 0 seconds it runs each shape twice, which is what the harness needs to count a graph.
#include <fmt/format.h>
#include <opdock/host.h>
#include <opdock/testing.h>

#include <iostream>

namespace {

using namespace opdock;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::string_view kScores = R"("e": {"dtype": "float32", "shape": ["S", "T", "D"]},
                                        "t": {"dtype": "float32", "shape": ["R", "D"]})";

Pipeline pipeline_of(Host& host, std::string_view op, Device device) {
  constexpr std::string_view kLoss = R"({{"format": 1, "inputs": {{{}, "l": {{"dtype": "int64", "shape": ["S", "T"]}}}},
      "nodes": [{{"op": "linear_chain_crf", "attrs": {{"reduction": "sum"}},
                 "inputs": {{"Emission": "e", "Transition": "t", "Label": "l"}}, "outputs": {{"LogLikelihood": "loss"}}}}],
      "loss": "loss", "outputs": ["loss", "e@GRAD", "t@GRAD"]}})";
  constexpr std::string_view kViterbi = R"({{"format": 1, "inputs": {{{}}},
      "nodes": [{{"op": "crf_decoding", "inputs": {{"Emission": "e", "Transition": "t"}},
                 "outputs": {{"ViterbiPath": "path", "Score": "score"}}}}], "outputs": ["path", "score"]}})";
  if (op != "loss" && op != "viterbi") throw Error(fmt::format("the op is {}; it must be loss or viterbi", op));
  return host.parse(op == "loss" ? fmt::format(kLoss, kScores) : fmt::format(kViterbi, kScores), op, device);
}

double milliseconds_per_run(Session& session, int runs) {
  const Clock::time_point start = Clock::now();
  for (int run = 0; run < runs; ++run) session.run();
  return Milliseconds(Clock::now() - start).count() / runs;
}

double median_milliseconds(Session& session, double seconds) {
  constexpr size_t kFewestSamples = 5;
  constexpr double kShortestSample = 0.02;  // So that reading the clock does not count.
  session.run();
  std::vector<double> samples = {milliseconds_per_run(session, 1)};
  const int runs = 1 + static_cast<int>(kShortestSample / samples[0]);
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (seconds > 0 && (samples.size() < kFewestSamples || Clock::now() < end))
    samples.push_back(milliseconds_per_run(session, runs));
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void time_shapes(Device device, double seconds) {
  Host host({.threads = 1});
  std::map<std::string, Pipeline> pipelines;
  int64_t sequences = 0;
  int64_t steps = 0;
  int64_t tags = 0;
  for (std::string op; std::cin >> op >> sequences >> steps >> tags;) {
    if (!pipelines.contains(op)) pipelines.emplace(op, pipeline_of(host, op, device));
    Session session(pipelines.at(op));
    session.set_input("e", testing::random_normal({sequences, steps, tags}, 1).as(DType::float32));
    session.set_input("t", testing::random_normal({tags + 2, tags}, 2).as(DType::float32));
    session.set_input("l", testing::random_integers({sequences, steps}, 3, 0, tags - 1));
    std::cout << median_milliseconds(session, seconds) << '\n' << std::flush;
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count != 3) throw Error("usage: crf_shapes DEVICE SECONDS < lines of \"loss|viterbi SEQUENCES STEPS TAGS\"");
    time_shapes(Device::named(words[1]), std::stod(words[2]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
