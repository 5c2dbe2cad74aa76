#include "batches.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace opdock::testing {
namespace {

using Row = std::vector<long double>;
constexpr long double kNever = -INFINITY;

struct Scores {
  Scores(const Tensors& batch, int64_t sequence)
      : tags(batch.at("Emission").shape()[1]),
        first(batch.at("Offsets").elements<int64_t>()[sequence]),
        steps(batch.at("Offsets").elements<int64_t>()[sequence + 1] - first),
        emission(batch.at("Emission").elements<double>().data() + first * tags),
        transition(batch.at("Transition").elements<double>().data()),
        labels(batch.contains("Label") ? batch.at("Label").elements<int64_t>().data() + first : nullptr),
        candidates(batch.contains("Candidates") ? batch.at("Candidates").elements<bool>().data() + first * tags
                                                : nullptr) {}

  bool agrees(int64_t step, int64_t tag) const {
    return (!labels || labels[step] < 0 || labels[step] == tag) && (!candidates || candidates[step * tags + tag]);
  }

  int64_t tags;
  int64_t first;
  int64_t steps;
  const double* emission;
  const double* transition;
  const int64_t* labels;
  const bool* candidates;
};

// log Z, with its slopes in the sequence's emissions and in the transitions.
struct Posterior {
  long double log_partition;
  Row emission;
  Row transition;
};

long double log_add(long double a, long double b) {
  return a == kNever || b == kNever ? std::max(a, b)
                                    : std::max(a, b) + std::log1p(std::exp(-std::abs(static_cast<double>(a - b))));
}

Posterior enumerate(const Tensors& batch, int64_t sequence, bool labelled) {
  const Scores scores(batch, sequence);
  const int64_t tags = scores.tags;
  std::vector<ScoredPath> paths = all_paths(batch, sequence);
  std::erase_if(paths, [&](const ScoredPath& path) {
    for (int64_t step = 0; labelled && step < scores.steps; ++step) {
      if (!scores.agrees(step, path.tags[step])) return true;
    }
    return false;
  });
  Posterior result{kNever, Row(scores.steps * tags), Row((tags + 2) * tags)};
  for (const ScoredPath& path : paths) result.log_partition = log_add(result.log_partition, path.score);
  for (const ScoredPath& path : paths) {
    const long double probability = std::exp(path.score - result.log_partition);
    for (int64_t step = 0; step < scores.steps; ++step) {
      result.emission[step * tags + path.tags[step]] += probability;
      result.transition[(step == 0 ? 0 : 2 + path.tags[step - 1]) * tags + path.tags[step]] += probability;
    }
    result.transition[tags + path.tags.back()] += probability;
  }
  return result;
}

Posterior forward_backward(const Tensors& batch, int64_t sequence, bool labelled) {
  const Scores scores(batch, sequence);
  const int64_t tags = scores.tags;
  const int64_t size = scores.steps * tags;
  const auto emission = [&](int64_t at) {
    return labelled && !scores.agrees(at / tags, at % tags) ? kNever : scores.emission[at];
  };
  const auto move = [&](int64_t from, int64_t to) { return (2 + from % tags) * tags + to % tags; };
  Row alpha(size, kNever);
  Row beta(size, kNever);
  for (int64_t at = 0; at < size; ++at) {
    if (at < tags) alpha[at] = scores.transition[at];
    for (int64_t from = (at / tags - 1) * tags; at >= tags && from < at / tags * tags; ++from) {
      alpha[at] = log_add(alpha[at], alpha[from] + scores.transition[move(from, at)]);
    }
    alpha[at] += emission(at);
  }
  Posterior result{kNever, Row(size), Row((tags + 2) * tags)};
  for (int64_t at = size - tags; at < size; ++at) {
    beta[at] = scores.transition[tags + at % tags];
    result.log_partition = log_add(result.log_partition, alpha[at] + beta[at]);
  }
  const auto probability = [&](long double score) {
    return std::exp(static_cast<double>(score - result.log_partition));
  };
  for (int64_t at = size - 1; at >= 0; --at) {
    for (int64_t to = (at / tags + 1) * tags; to < std::min(size, (at / tags + 2) * tags); ++to) {
      const long double onward = scores.transition[move(at, to)] + emission(to) + beta[to];
      beta[at] = log_add(beta[at], onward);
      result.transition[move(at, to)] += probability(alpha[at] + onward);
    }
    result.emission[at] = probability(alpha[at] + beta[at]);
    if (at < tags) result.transition[at] += result.emission[at];
    if (at >= size - tags) result.transition[tags + at % tags] += result.emission[at];
  }
  return result;
}

Tensors answers(const Tensors& batch, Posterior (*solve)(const Tensors&, int64_t, bool)) {
  const int64_t sequences = batch.at("Offsets").size() - 1;
  const Tensor loss = Tensor::filled({DType::float64, {sequences, 1}}, 0);
  const Tensor emission = Tensor::filled(batch.at("Emission").type(), 0);
  const Tensor transition = Tensor::filled(batch.at("Transition").type(), 0);
  const auto add_difference = [](const Row& all, const Row& gold, std::span<double> to) {
    for (size_t at = 0; at < all.size(); ++at) to[at] += static_cast<double>(all[at] - gold[at]);
  };
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    const Scores scores(batch, sequence);
    if (scores.steps == 0) continue;
    const Posterior all = solve(batch, sequence, false);
    const Posterior gold = solve(batch, sequence, true);
    loss.elements<double>()[sequence] =
        gold.log_partition == kNever ? INFINITY : static_cast<double>(all.log_partition - gold.log_partition);
    if (gold.log_partition == kNever) continue;
    add_difference(all.emission, gold.emission, emission.elements<double>().subspan(scores.first * scores.tags));
    add_difference(all.transition, gold.transition, transition.elements<double>());
  }
  return {{"LogLikelihood", loss}, {"Emission@GRAD", emission}, {"Transition@GRAD", transition}};
}

}  // namespace

Tensors packed_batch(const std::vector<int64_t>& lengths, int64_t tags, uint64_t seed, double deviation) {
  std::vector<int64_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return {{"Emission", random_normal({offsets.back(), tags}, seed, deviation)},
          {"Transition", random_normal({tags + 2, tags}, seed + 1)},
          {"Label", random_integers({offsets.back()}, seed + 2, 0, tags - 1)},
          {"Offsets", Tensor::of({std::ssize(offsets)}, offsets)}};
}

Tensors as_padded(const Tensors& packed) {
  const int64_t sequences = packed.at("Offsets").size() - 1;
  const int64_t tags = packed.at("Emission").shape()[1];
  std::vector<int64_t> lengths(sequences);
  for (int64_t sequence = 0; sequence < sequences; ++sequence) lengths[sequence] = Scores(packed, sequence).steps;
  const int64_t width = *std::ranges::max_element(lengths) + 1;
  const Tensor emission = Tensor::filled({DType::float64, {sequences, width, tags}}, NAN);
  const Tensor labels = Tensor::filled({DType::int64, {sequences, width}}, 1e9);
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    const Scores scores(packed, sequence);
    std::copy_n(scores.emission, scores.steps * tags, &emission.elements<double>()[sequence * width * tags]);
    std::copy_n(scores.labels, scores.steps, &labels.elements<int64_t>()[sequence * width]);
  }
  return {{"Emission", emission},
          {"Transition", packed.at("Transition")},
          {"Label", labels},
          {"Length", Tensor::of({sequences}, lengths)}};
}

Tensors without(Tensors tensors, const std::string& name) {
  tensors.erase(name);
  return tensors;
}

Tensors loss_and_gradients(Tensors batch, const Attributes& attributes, const CallOptions& target) {
  const Tensor& emission = batch.at("Emission");
  int64_t sequences = emission.shape().size() == 3 ? emission.shape()[0] : 1;
  if (batch.contains("Offsets")) sequences = batch.at("Offsets").size() - 1;
  const DType dtype = emission.dtype() == DType::float64 ? DType::float64 : DType::float32;
  batch["LogLikelihood@GRAD"] =
      Tensor::filled({dtype, attributes.contains("reduction") ? Shape{} : Shape{sequences, 1}}, 1);
  return op_under_test("linear_chain_crf_grad").call(batch, attributes, {}, target);
}

void constrain_to_bio(Tensors& batch, double forbidden) {
  const int64_t tags = batch.at("Transition").shape()[1];
  const std::span<double> transition = batch.at("Transition").elements<double>();
  for (int64_t inside = 2; inside < tags; inside += 2) {
    transition[inside] = forbidden;
    for (int64_t from = 0; from < tags; ++from) {
      if (from != inside && from != inside - 1) transition[(2 + from) * tags + inside] = forbidden;
    }
  }
  for (int64_t& label : batch.at("Label").elements<int64_t>()) label -= label > 0 && label % 2 == 0 ? 1 : 0;
}

Tensors with_unreachable_tag(const Tensors& batch) {
  Tensors wider = batch;
  for (const auto& [name, tensor] : batch) {
    if (!name.ends_with("Emission") && !name.ends_with("Transition")) continue;
    const int64_t tags = tensor.shape()[1];
    const int64_t rows = tensor.shape()[0];
    wider[name] = Tensor::filled({DType::float64, {rows + (name.ends_with("Emission") ? 0 : 1), tags + 1}},
                                 name == "Transition" ? -HUGE_VAL : 0);
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(&tensor.elements<double>()[row * tags], tags, &wider[name].elements<double>()[row * (tags + 1)]);
  }
  wider["Transition"].elements<double>().back() = 0;
  return wider;
}

std::vector<int64_t> many_lengths(int64_t longest) {
  std::vector<int64_t> lengths(35);
  for (size_t at = 0; at < lengths.size(); ++at) lengths[at] = static_cast<int64_t>(at * 7) % (longest + 1);
  return lengths;
}

void expect_everywhere(const Tensors& batch, const Tensors& want, const Attributes& attributes) {
  for (const CallOptions& target : every_target(crf())) {
    EXPECT_EQ(difference(loss_and_gradients(batch, attributes, target), want, 1e-9), "") << text_of(target);
    EXPECT_EQ(difference(loss_and_gradients(floats_as(batch, DType::float32), attributes, target), want, 1e-4), "")
        << text_of(target);
    const Tensors loss_alone = crf().call(floats_as(batch, DType::float32), attributes, {}, target);
    EXPECT_EQ(difference(loss_alone, {{"LogLikelihood", want.at("LogLikelihood")}}, 1e-4), "") << text_of(target);
  }
}

std::vector<ScoredPath> all_paths(const Tensors& batch, int64_t sequence) {
  const Scores scores(batch, sequence);
  std::vector<ScoredPath> paths;
  for (int64_t number = 0; number < std::llround(std::pow(scores.tags, scores.steps)); ++number) {
    ScoredPath& path = paths.emplace_back();
    int64_t from_row = 0;
    for (int64_t step = 0, rest = number; step < scores.steps; ++step, rest /= scores.tags) {
      const int64_t tag = path.tags.emplace_back(rest % scores.tags);
      path.score += scores.transition[from_row * scores.tags + tag] + scores.emission[step * scores.tags + tag];
      from_row = 2 + tag;
    }
    if (scores.steps > 0) path.score += scores.transition[scores.tags + path.tags.back()];
  }
  return paths;
}

std::vector<double> surprisals_of(const std::vector<ScoredPath>& paths) {
  const auto best = std::ranges::max_element(paths, {}, &ScoredPath::score);
  double others = 0;
  for (const ScoredPath& path : paths) others += &path == &*best ? 0 : std::exp(path.score - best->score);
  std::vector<double> surprisals;
  surprisals.reserve(paths.size());
  for (const ScoredPath& path : paths)
    surprisals.push_back(path.score == -HUGE_VAL ? HUGE_VAL : best->score - path.score + std::log1p(others));
  return surprisals;
}

Tensors by_enumeration(const Tensors& batch) { return answers(batch, enumerate); }
Tensors by_logarithms(const Tensors& batch) { return answers(batch, forward_backward); }

}  // namespace opdock::testing
