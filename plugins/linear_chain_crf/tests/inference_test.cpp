#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "batches.h"
#include "properties.h"

namespace opdock::testing {
namespace {

Op decoding() { return op_under_test("crf_decoding"); }
Op marginals() { return op_under_test("crf_marginals"); }
Op nbest() { return op_under_test("crf_nbest"); }

// Few distinct scores, so that there are many ties, and they are ties in every dtype.
Tensors with_whole_scores(Tensors batch, double lowest = -HUGE_VAL) {
  for (const char* port : {"Emission", "Transition"}) {
    for (double& score : batch[port].elements<double>()) score = score < lowest ? -HUGE_VAL : std::round(score);
  }
  return without(batch, "Label");
}

Tensors best_by_enumeration(const Tensors& batch, int64_t count) {
  const std::span<int64_t> offsets = batch.at("Offsets").elements<int64_t>();
  const Tensor paths = Tensor::filled({DType::int64, {count, offsets.back()}}, -1);
  const Tensor scores = Tensor::filled({DType::float64, {std::ssize(offsets) - 1, count}}, -HUGE_VAL);
  for (int64_t sequence = 0; sequence + 1 < std::ssize(offsets); ++sequence) {
    std::vector<ScoredPath> all = all_paths(batch, sequence);
    std::erase_if(all, [](const ScoredPath& path) { return std::isinf(path.score); });
    std::ranges::stable_sort(all, std::greater(), &ScoredPath::score);
    for (int64_t rank = 0; rank < std::min(count, std::ssize(all)); ++rank) {
      scores.elements<double>()[sequence * count + rank] = all[rank].score;
      std::ranges::copy(all[rank].tags, paths.elements<int64_t>().begin() + rank * offsets.back() + offsets[sequence]);
    }
  }
  return {{"Paths", paths}, {"Scores", scores}};
}

Tensors as_decoding(const Tensors& best) {
  return {{"ViterbiPath", best.at("Paths").reshaped({best.at("Paths").size()})}, {"Score", best.at("Scores")}};
}

TEST(CrfInference, PassesItsExamples) {
  for (const Op& op : {decoding(), marginals(), nbest()}) EXPECT_EQ(example_failure(op), "");
}

TEST(CrfProperty, DecodingAndNBestAgreeWithEnumerationTiesAndAll) {
  expect_property([] {
    const Tensors batch = with_whole_scores(any_batch(36, 3, 4, 1), *rc::gen::element(-HUGE_VAL, -1.0, -0.3));
    const int64_t count = pick(1, 40);
    const Tensors best = as_decoding(best_by_enumeration(batch, 1));
    const Tensors several = best_by_enumeration(batch, count);
    for (const CallOptions& target : every_target(nbest())) {
      const Tensors given = floats_as(batch, *rc::gen::element(DType::float32, DType::float64, DType::bfloat16));
      RC_ASSERT(difference(decoding().call(given, {}, {}, target), best, 0) == "");
      RC_ASSERT(difference(nbest().call(given, {{"n", count}}, {}, target), several, 0) == "");
    }
  });
}

TEST(CrfProperty, TheFirstOfTheNBestIsTheDecodingWhateverTheRounding) {
  expect_property([] {
    const Tensors batch = floats_as(without(any_batch(36, 30, 40, 1e3), "Label"), DType::float32);
    for (const CallOptions& target : every_target(nbest())) {
      const Tensor path = decoding().call(batch, {}, {}, target).at("ViterbiPath");
      const Tensor paths = nbest().call(batch, {{"n", int64_t{2}}}, {}, target).at("Paths");
      RC_ASSERT(std::ranges::equal(path.elements<int64_t>(), paths.elements<int64_t>().first(path.size())));
    }
  });
}

TEST(CrfProperty, MarginalsSumToOneAndMatchTheLossesGradient) {
  expect_property([] {
    const Tensors batch = any_batch(36, 20, 30, *rc::gen::element(1.0, 50.0));
    const int64_t tags = batch.at("Emission").shape()[1];
    const Tensor want = by_logarithms(batch).at("Emission@GRAD");
    for (int64_t row = 0; row < batch.at("Label").size(); ++row)
      want.elements<double>()[row * tags + batch.at("Label").elements<int64_t>()[row]] += 1;
    for (const CallOptions& target : every_target(marginals())) {
      const Tensors got = marginals().call(floats_as(without(batch, "Label"), DType::float32), {}, {}, target);
      RC_ASSERT(difference(got, {{"Marginals", want}}, 1e-4) == "");
      const std::span<float> all = got.at("Marginals").elements<float>();
      for (auto row = all.begin(); row != all.end(); row += tags)
        RC_ASSERT(std::abs(std::accumulate(row, row + tags, 0.0) - 1) < 2e-6);
    }
  });
}

TEST(CrfInference, AllKernelsAgreeWithHolesAndWideBackPointers) {
  for (const int64_t tags : {5, 13, 70, 300}) {
    Tensors batch =
        with_whole_scores(as_padded(packed_batch(std::vector<int64_t>(tags < 20 ? 33 : 2, 6), tags, 1, 20)));
    batch["Mask"] = random_integers({batch["Emission"].shape()[0], 7}, 2, 0, 1).as(DType::boolean);
    EXPECT_EQ(disagreement(decoding(), batch), "") << tags;
    EXPECT_EQ(disagreement(nbest(), batch, {{"n", int64_t{3}}}), "") << tags;
    EXPECT_EQ(disagreement(marginals(), batch, {}, 1e-4), "") << tags;
  }
}

TEST(CrfInference, AllKernelsAgreeOnALongSequenceWithHoles) {
  Tensors batch = with_whole_scores(packed_batch({1500}, 4, 1, 3));
  batch["Mask"] = random_integers({1500}, 2, 0, 1).as(DType::boolean);
  EXPECT_EQ(disagreement(decoding(), batch), "");
  EXPECT_EQ(disagreement(marginals(), batch, {}, 1e-4), "");
}

void expect_the_baselines_paths(const Tensors& batch) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensors given = floats_as(batch, dtype);
    const Tensors want = nbest().call(given, {{"n", int64_t{2}}}, {}, {.isa = Isa::baseline});
    for (const CallOptions& target : every_target(nbest())) {
      const double rounding = dtype == DType::float32 ? 0x1p-23 : 1e-13;
      EXPECT_EQ(difference(nbest().call(given, {{"n", int64_t{2}}}, {}, target), want, rounding), "")
          << text_of(target);
      if (!target.device.is_cpu()) continue;
      // On a CPU, only crf_decoding cuts a sequence.
      const Tensors cut = decoding().call(given, {}, {}, {.threads = 3, .isa = target.isa});
      const Tensor& path = cut.at("ViterbiPath");
      EXPECT_EQ(difference_in_bits(cut, {{"ViterbiPath", Tensor(path.type(), want.at("Paths").data())}}), "");
      for (int64_t sequence = 0; sequence < cut.at("Score").size(); ++sequence)
        EXPECT_EQ(cut.at("Score").to_doubles()[sequence], want.at("Scores").to_doubles()[2 * sequence]);
    }
  }
}

// These are cut into pieces. The stickier the tags, the more joints differ, until all do.
TEST(CrfInference, ALongSequenceHasTheUncutPathHoweverSlowlyItsChainForgets) {
  for (const double stickiness : {0.0, 3.0, 9.0, HUGE_VAL}) {
    Tensors batch = without(packed_batch({3, on_harness() ? 1153 : 50'001, 0, 640}, 5, 1, 0.5), "Label");
    const std::span<double> moves = batch["Transition"].elements<double>().subspan(10);
    for (int at = 0; at < 25; ++at) moves[at] = at % 6 == 0 ? 0 : moves[at] / 4 - stickiness;
    SCOPED_TRACE(stickiness);
    expect_the_baselines_paths(batch);
  }
}

TEST(CrfInference, ALongSequenceHasTheUncutPathWithTiesConstraintsAndHoles) {
  for (const int64_t tags : {3, 13, 35}) {
    Tensors batch = packed_batch({on_harness() ? 700 : 20'000}, tags);
    constrain_to_bio(batch, -HUGE_VAL);
    batch = with_whole_scores(batch);
    batch["Mask"] = Tensor::filled({DType::boolean, {batch["Emission"].shape()[0]}}, 1);
    for (int64_t row = 0; row < batch["Mask"].size(); row += 7) batch["Mask"].elements<bool>()[row] = false;
    SCOPED_TRACE(tags);
    expect_the_baselines_paths(batch);
  }
}

TEST(CrfInference, SequencesAtTheEdgesOfTheCutsHaveTheUncutPath) {
  if (on_harness()) return;
  for (const int64_t steps : {255, 256, 513, 1024, 1153, 2049, 8321, 16'513, 70'001}) {
    SCOPED_TRACE(steps);
    expect_the_baselines_paths(without(packed_batch({steps}, 2 + steps % 11, steps), "Label"));
  }
}

TEST(CrfInference, EveryNumberOfTagsInLanesHasThePathsOfTheRows) {
  for (int64_t tags = 1; tags < (on_harness() ? 3 : 100); tags += 1 + tags / 18) {
    SCOPED_TRACE(tags);
    expect_the_baselines_paths(with_whole_scores(packed_batch(many_lengths(20), tags, tags, 2), -3));
  }
}

// On a GPU, four of these share each tile.
TEST(CrfInference, RaggedSequencesOfManyTagsHaveTheBaselinesPaths) {
  for (const int64_t tags : {97, 530}) {
    const std::vector<int64_t> lengths = tags < 100 ? std::vector<int64_t>{4, 0, 9, 1, 2, 3} : std::vector<int64_t>{3};
    SCOPED_TRACE(tags);
    expect_the_baselines_paths(with_whole_scores(packed_batch(lengths, tags, 1, 2), -2));
  }
  if (!on_harness()) expect_the_baselines_paths(without(packed_batch(std::vector<int64_t>(37, 64), 512), "Label"));
}

TEST(CrfInference, AnInfinityOrNaNAnywhereGivesWhatTheBaselineGives) {
  for (const auto& [steps, tags] : {std::pair<int64_t, int64_t>{3, 3}, {3, 100}, {on_harness() ? 520 : 5200, 2}}) {
    const std::pair<const char*, int64_t> places[] = {
        {"Emission", 1},   {"Emission", steps / 2 * tags}, {"Emission", steps * tags - 1},
        {"Transition", 1}, {"Transition", tags + 1},       {"Transition", (tags + 2) * tags - 1}};
    for (const auto& [port, at] : places) {
      for (const double score : {HUGE_VAL, std::nan("")}) {
        Tensors batch = without(packed_batch({steps, 1}, tags), "Label");
        batch[port].elements<double>()[at] = score;
        const Tensors want = decoding().call(batch, {}, {}, {.isa = Isa::baseline});
        SCOPED_TRACE(std::to_string(tags) + " tags, with " + std::to_string(score) + " in " + port + " at " +
                     std::to_string(at));
        EXPECT_EQ(want.at("ViterbiPath").to_doubles()[0], -1);
        for (const CallOptions& target : every_target(decoding()))
          EXPECT_EQ(difference(decoding().call(batch, {}, {}, target), want, 1e-13), "") << text_of(target);
      }
    }
  }
}

TEST(CrfInference, TagsPastAByteSurviveTheBackPointers) {
  Tensors batch = without(packed_batch({3}, 300), "Label");
  for (const int64_t at : {299, 300 + 256, 600 + 3}) batch["Emission"].elements<double>()[at] = 100;
  for (const CallOptions& target : every_target(decoding())) {
    EXPECT_EQ(decoding().call(batch, {}, {}, target).at("ViterbiPath").to_doubles(),
              std::vector<double>({299, 256, 3}));
  }
}

TEST(CrfInference, ForbiddenMovesAreNeverDecodedAndANaNSpoilsOneSequence) {
  Tensors batch = packed_batch(std::vector<int64_t>(17, 2), 3);
  constrain_to_bio(batch, -HUGE_VAL);
  batch = without(batch, "Label");
  const std::span<double> emission = batch["Emission"].elements<double>();
  for (size_t first = 0; first < emission.size(); first += 6)
    std::ranges::copy(std::vector{1e30, 0.0, 0.0, 0.0, 0.0, 2e30}, &emission[first]);
  emission[7] = NAN;
  std::vector<double> want(34);
  for (size_t row = 0; row < want.size(); ++row) want[row] = row / 2 == 1 ? -1 : 1 + static_cast<double>(row % 2);
  for (const CallOptions& target : every_target(decoding())) {
    const Tensors got = decoding().call(floats_as(batch, DType::float32), {}, {}, target);
    EXPECT_EQ(got.at("ViterbiPath").to_doubles(), want) << text_of(target);
    EXPECT_TRUE(std::isnan(got.at("Score").to_doubles()[1]));
  }
}

TEST(CrfInference, AnInfiniteMoveSpoilsTheDecodingAtAnyNumberOfTags) {
  for (const int64_t tags : {3, 100}) {
    Tensors batch = without(packed_batch({2}, tags), "Label");
    batch["Transition"].elements<double>()[2 * tags + 1] = HUGE_VAL;
    for (const CallOptions& target : every_target(decoding())) {
      const Tensors got = decoding().call(batch, {}, {}, target);
      EXPECT_EQ(got.at("ViterbiPath").to_doubles(), std::vector<double>({-1, -1})) << tags << text_of(target);
      EXPECT_TRUE(std::isnan(got.at("Score").to_doubles()[0])) << tags << text_of(target);
    }
  }
}

TEST(CrfInference, NHasALimitAndAnImpossibleCallIsRefusedAtOnce) {
  Tensors batch = without(packed_batch({2}, 2), "Label");
  EXPECT_EQ(error_of([&] {
              nbest().call(batch, {{"n", int64_t{1025}}});
            }),
            nbest().title() + ": n is 1025; it must be at least 1 and at most 1024");
  EXPECT_EQ(error_of([&] { nbest().call(batch); }), nbest().title() + ": the attribute n is required");
  // The data is never reached, so it need not exist.
  batch["Emission"] = Tensor({DType::float64, {int64_t{1} << 42, 2}}, batch["Emission"].data());
  EXPECT_NE(error_of([&] { nbest().call(batch, {{"n", int64_t{2}}}); }).find("the workspace: "), std::string::npos);
}

TEST(Crf, HalfEmissionsGiveTheFloat32ResultsOnALongSequence) {
  const Tensors batch = floats_as(packed_batch({10'000}, 3), DType::float32);
  for (const CallOptions& target : every_target(marginals())) {
    for (const DType dtype : {DType::float16, DType::bfloat16}) {
      Tensors half = batch;
      half["Emission"] = batch.at("Emission").as(dtype);
      Tensors want = loss_and_gradients(floats_as(half, DType::float32), {}, target);
      want["Emission@GRAD"] = want["Emission@GRAD"].as(dtype);
      EXPECT_EQ(difference_in_bits(loss_and_gradients(half, {}, target), want), "") << text_of(target);
    }
  }
}

}  // namespace
}  // namespace opdock::testing
