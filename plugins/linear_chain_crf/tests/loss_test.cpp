#include <gtest/gtest.h>

#include <cmath>

#include "batches.h"

namespace opdock::testing {
namespace {

TEST(Crf, PassesItsExamples) { EXPECT_EQ(example_failure(crf()), ""); }

TEST(Crf, MatchesTheEnumerationOfAllPaths) {
  for (const int64_t tags : {1, 2, 3, 5}) {
    const Tensors batch = packed_batch(many_lengths(4), tags, tags, 3);
    expect_everywhere(batch, by_enumeration(batch));
  }
}

TEST(Crf, EveryTileSizeMatchesTheLogDomain) {
  for (const int64_t tags : {4, 6, 7, 8, 9, 10, 11, 12, 13, 16, 17, 31, 33, 64, 65, 97, 130, 259}) {
    const Tensors batch =
        packed_batch(tags < 40 ? many_lengths(9) : std::vector<int64_t>{6, 5, 5, 4, 4, 4, 3, 3, 1}, tags, tags);
    SCOPED_TRACE(tags);
    expect_everywhere(batch, by_logarithms(batch));
  }
}

TEST(Crf, UnknownLabelsSumOverTheirTags) {
  Tensors batch = packed_batch(many_lengths(4), 3);
  for (int64_t row = 0; row < batch["Label"].size(); row += 5) batch["Label"].elements<int64_t>()[row] = -1;
  expect_everywhere(batch, by_enumeration(batch), partly_labelled());
  constrain_to_bio(batch, -INFINITY);
  batch["Emission"] = random_normal(batch["Emission"].shape(), 5, 200).as(DType::float32).as(DType::float64);
  expect_everywhere(batch, by_enumeration(batch), partly_labelled());
}

TEST(Crf, CandidatesSumOverTheirTags) {
  for (const int64_t tags : {3, 9, 40}) {
    const Tensors labelled = packed_batch(many_lengths(5), tags);
    Tensors batch = without(labelled, "Label");
    batch["Candidates"] = random_integers(batch["Emission"].shape(), 5, 0, 1).as(DType::boolean);
    const Tensors want = by_logarithms(batch);
    SCOPED_TRACE(tags);
    expect_everywhere(batch, want);
    batch["Label"] = labelled.at("Label");
    expect_everywhere(batch, want);
    for (int64_t row = 0; row < batch["Label"].size(); ++row) {
      if (row % 7 != 0) batch["Label"].elements<int64_t>()[row] = -1;
    }
    expect_everywhere(batch, by_logarithms(batch), partly_labelled());
  }
}

TEST(Crf, GradientsMatchFiniteDifferences) {
  Tensors batch = packed_batch({3, 0, 5, 1}, 4);
  for (const char* reduction : {"none", "sum", "mean", "token_mean"})
    EXPECT_EQ(gradient_error(crf(), batch, {{"reduction", reduction}}), "");
  batch["Label"].elements<int64_t>()[4] = -1;
  EXPECT_EQ(gradient_error(crf(), batch, partly_labelled()), "");
}

TEST(Crf, AllKernelsAgreeInEveryLayoutAndDType) {
  Tensors batch = as_padded(packed_batch(many_lengths(11), 6));
  EXPECT_EQ(disagreement(crf(), batch, {}, 1e-4), "");
  batch["Mask"] = random_integers(batch["Label"].shape(), 9, 0, 1).as(DType::boolean);
  batch["Label"] = batch["Label"].as(DType::int32);
  EXPECT_EQ(disagreement(crf(), batch, {{"reduction", "token_mean"}}, 1e-4), "");
}

TEST(Crf, AStepLeftOutJoinsItsNeighbours) {
  Tensors holed = without(packed_batch({5}, 3), "Offsets");
  holed["Label"] = Tensor::of<int64_t>({5}, {-100, 1, 99, 2, 0});
  holed["Mask"] = Tensor::of<bool>({5, 1}, {true, true, false, true, true});
  Tensors joined = packed_batch({3}, 3);
  joined["Label"] = Tensor::of<int64_t>({3}, {1, 2, 0});
  const std::span<double> rows = holed["Emission"].elements<double>();
  joined["Emission"] = Tensor::of<double>(
      {3, 3}, {rows[3], rows[4], rows[5], rows[9], rows[10], rows[11], rows[12], rows[13], rows[14]});
  rows[0] = rows[7] = NAN;

  Tensors want = by_enumeration(joined);
  std::vector<double> slopes = want["Emission@GRAD"].to_doubles();
  slopes.insert(slopes.begin() + 3, 3, 0.0);
  slopes.insert(slopes.begin(), 3, 0.0);
  want["Emission@GRAD"] = Tensor::of({5, 3}, slopes);
  expect_everywhere(holed, want);
}

TEST(Crf, AForbiddenGoldPathHasInfiniteLossAndNoGradient) {
  Tensors batch = packed_batch({3, 4}, 3);
  constrain_to_bio(batch, -INFINITY);
  batch["Label"].elements<int64_t>()[0] = 2;
  const Tensors want = by_enumeration(batch);
  ASSERT_EQ(want.at("LogLikelihood").to_doubles()[0], INFINITY);
  expect_everywhere(batch, want);
}

TEST(Crf, AStateThatUnderflowsMayStillWin) {
  Tensors batch = packed_batch({2}, 2);
  batch["Emission"] = Tensor::of<double>({2, 2}, {0, -900, -1300, 0});
  batch["Transition"] = Tensor::of<double>({4, 2}, {0, 0, 0, 0, 0, -INFINITY, -INFINITY, 0});
  batch["Label"] = Tensor::of<int64_t>({2}, {0, 0});
  expect_everywhere(batch, by_enumeration(batch));
}

TEST(Crf, ANaNSpoilsOnlyItsOwnSequence) {
  Tensors batch = packed_batch(std::vector<int64_t>(20, 3), 4);
  Tensors want = without(by_enumeration(batch), "Transition@GRAD");
  batch["Emission"].elements<double>()[17] = NAN;
  want["LogLikelihood"].elements<double>()[1] = NAN;
  std::ranges::fill(want["Emission@GRAD"].elements<double>().subspan(12, 12), NAN);
  expect_everywhere(batch, want);
}

TEST(Crf, LongSequencesKeepTheirDigitsAndTheirOwnScratch) {
  // On a CPU, these are too large for a worker's scratch, first with tags in lanes and then with sequences.
  for (const auto& lengths : {std::vector<int64_t>{on_harness() ? 2000 : 300'000, 5},
                              std::vector<int64_t>(17, on_harness() ? 300 : 40'000)}) {
    Tensors batch = packed_batch(lengths, 2);
    batch["Emission"] = Tensor::filled(batch["Emission"].type(), 10);
    batch["Transition"] = Tensor::filled(batch["Transition"].type(), -3);
    for (const CallOptions& target : every_target(crf())) {
      const Tensors got = loss_and_gradients(floats_as(batch, DType::float32), {}, target);
      EXPECT_NEAR(got.at("LogLikelihood").to_doubles()[0] / static_cast<double>(lengths[0]), std::log(2), 1e-7);
      EXPECT_TRUE(std::ranges::all_of(got.at("Emission@GRAD").elements<float>(),
                                      [](float slope) { return std::abs(std::abs(slope) - 0.5) < 1e-6; }));
    }
  }
}

// On a GPU these are cut into chunks. Steep scores raise a state, and then the sequence is swept again, uncut.
TEST(Crf, LongSequencesMatchTheLogDomain) {
  for (const auto& [tags, deviation] : {std::pair{5, 2.0}, {13, 1.0}, {3, 25.0}}) {
    Tensors batch =
        packed_batch(tags == 5 ? std::vector<int64_t>{3100, 0, 3} : std::vector<int64_t>{1030}, tags, 1, deviation);
    constrain_to_bio(batch, -INFINITY);
    batch = floats_as(floats_as(batch, DType::float32), DType::float64);
    if (tags == 5) batch["Label"].elements<int64_t>()[700] = -1;
    SCOPED_TRACE(tags);
    expect_everywhere(batch, by_logarithms(batch), partly_labelled());
  }
}

// On a CPU these are cut into pieces. The stickier the tags, the more slowly a chain forgets how it began: first the
// usual overlap is enough, then the wider one, and then none.
TEST(Crf, ChainsThatForgetSlowlyMatchTheLogDomain) {
  for (const double stickiness : {0.0, 3.0, 12.0, HUGE_VAL}) {
    Tensors batch = packed_batch({20'011}, 3, 1, 0.125);
    const std::span<double> moves = batch["Transition"].elements<double>().subspan(6);
    for (int at = 0; at < 9; ++at) moves[at] = at % 4 == 0 ? 0 : moves[at] / 4 - stickiness;
    if (std::isinf(stickiness)) batch["Label"] = Tensor::filled(batch["Label"].type(), 1);
    batch = floats_as(floats_as(batch, DType::float32), DType::float64);
    const Tensors want = by_logarithms(batch);
    for (const CallOptions& target : every_target(crf())) {
      if (!target.device.is_cpu() && on_harness()) continue;
      SCOPED_TRACE(text_of(target) + ", stickiness " + std::to_string(stickiness));
      EXPECT_EQ(difference(loss_and_gradients(batch, {}, target), want, 1e-9), "");
      EXPECT_EQ(difference(loss_and_gradients(floats_as(batch, DType::float32), {}, target), want, 1e-4), "");
    }
  }
}

template <class T>
Tensor with_a_row_before_each(const Tensor& rows, double filler) {
  TensorType type = rows.type();
  const int64_t count = type.shape[0];
  const int64_t width = rows.size() / count;
  type.shape[0] *= 2;
  Tensor spaced = Tensor::filled(type, filler);
  for (int64_t row = 0; row < count; ++row)
    std::copy_n(&rows.elements<T>()[row * width], width, &spaced.elements<T>()[(2 * row + 1) * width]);
  return spaced;
}

// On a CPU the labelled path is followed a group of pieces at a time.
TEST(Crf, LongSequencesWithHolesOrALateForbiddenLabelMatchTheLogDomain) {
  constexpr int64_t kSteps = 13'001;
  for (const bool forbidden : {false, true}) {
    Tensors batch = floats_as(floats_as(packed_batch({kSteps, 1500, 4}, 3), DType::float32), DType::float64);
    const int64_t last_label = batch["Label"].elements<int64_t>()[kSteps - 1];
    if (forbidden) batch["Emission"].elements<double>()[(kSteps - 1) * 3 + last_label] = -INFINITY;
    Tensors want = by_logarithms(batch);
    want["Emission@GRAD"] = with_a_row_before_each<double>(want["Emission@GRAD"], 0);
    batch["Emission"] = with_a_row_before_each<double>(batch["Emission"], NAN);
    batch["Label"] = with_a_row_before_each<int64_t>(batch["Label"], -100);
    for (int64_t& offset : batch["Offsets"].elements<int64_t>()) offset *= 2;
    for (const CallOptions& target : every_target(crf())) {
      if (!target.device.is_cpu() && on_harness()) continue;
      SCOPED_TRACE(text_of(target) + (forbidden ? ", forbidden" : ""));
      EXPECT_EQ(difference(loss_and_gradients(batch, {}, target), want, 1e-9), "");
      EXPECT_EQ(difference(loss_and_gradients(floats_as(batch, DType::float32), {}, target), want, 1e-4), "");
    }
  }
}

TEST(Crf, SequencesAtTheEdgesOfTheCutsMatchTheLogDomainAtEveryThreadCount) {
  if (on_harness()) return;
  for (const int64_t steps : {255, 256, 513, 1025, 4161, 8257, 70'001}) {
    const Tensors batch = floats_as(floats_as(packed_batch({steps}, 2 + steps % 5), DType::float32), DType::float64);
    SCOPED_TRACE(steps);
    expect_everywhere(batch, by_logarithms(batch));
    EXPECT_EQ(difference_in_bits(loss_and_gradients(batch, {}, {.threads = 3}),
                                 loss_and_gradients(batch, {}, {.threads = 1})),
              "");
  }
}

// Most pieces then begin at a step whose label could not start a sequence.
TEST(Crf, ALongSequenceInsideOneSpanMatchesTheLogDomain) {
  Tensors batch = packed_batch({on_harness() ? 100 : 5000}, 3);
  constrain_to_bio(batch, -INFINITY);
  const std::span<int64_t> labels = batch["Label"].elements<int64_t>();
  for (size_t step = 0; step < labels.size(); ++step) labels[step] = step % 5 == 0 ? -1 : 2;
  batch = floats_as(floats_as(batch, DType::float32), DType::float64);
  expect_everywhere(batch, by_logarithms(batch), partly_labelled());
}

TEST(Crf, FullLanesOfManyTagsMatchTheLogDomain) {
  for (const int64_t tags : {55, 96}) {
    const Tensors batch = packed_batch(std::vector<int64_t>(on_harness() ? 1 : 16, 3), tags);
    expect_everywhere(batch, by_logarithms(batch));
  }
}

// On a GPU a block takes each sequence whole, in shared memory if it is of a usual length. Steep scores fail the guard.
TEST(Crf, OneLongSequenceAmongShortOnesMatchesTheLogDomain) {
  for (const auto& [tags, deviation] : {std::pair{4, 1.0}, {24, 1.0}, {5, 60.0}}) {
    std::vector<int64_t> lengths = many_lengths(4);
    lengths[7] = 300;
    Tensors batch = packed_batch(lengths, tags, 1, deviation);
    constrain_to_bio(batch, -INFINITY);
    batch = floats_as(floats_as(batch, DType::float32), DType::float64);
    SCOPED_TRACE(tags);
    expect_everywhere(batch, by_logarithms(batch));
  }
}

// On a GPU, the blocks are small and take several sequences each.
TEST(Crf, ThousandsOfSequencesMatchTheLogDomain) {
  std::vector<int64_t> lengths(2100);
  for (size_t at = 0; at < lengths.size(); at += on_harness() ? 8 : 1) lengths[at] = static_cast<int64_t>(at % 7);
  Tensors batch = packed_batch(lengths, 3);
  batch["Emission"].elements<double>()[batch["Label"].elements<int64_t>()[0]] = -INFINITY;
  expect_everywhere(batch, by_logarithms(batch));
}

// Two rows of doubles are then more than a T4 gives a block. With one step, there is no need to wait for the moves.
TEST(Crf, TheMostTagsFitEveryGpu) {
  constexpr int64_t kTags = 4096;
  const Tensors batch = {{"Emission", Tensor::filled({DType::float64, {on_harness() ? 1 : 3, kTags}}, 0)},
                         {"Transition", Tensor::filled({DType::float64, {kTags + 2, kTags}}, 0)},
                         {"Label", Tensor::filled({DType::int64, {on_harness() ? 1 : 3}}, 7)}};
  const auto steps = static_cast<double>(batch.at("Label").size());
  const Tensors want = {{"LogLikelihood", Tensor::of<double>({1, 1}, {steps * std::log(kTags)})},
                        {"Alpha", Tensor::filled(batch.at("Emission").type(), 1.0 / kTags)}};
  const Tensors decoded = {{"ViterbiPath", Tensor::filled(batch.at("Label").type(), 0)}};
  const CallOptions target = every_target(crf()).back();
  EXPECT_EQ(difference(crf().call(batch, {}, {"LogLikelihood", "Alpha"}, target), want, 1e-12), "");
  EXPECT_EQ(difference(op_under_test("crf_decoding").call(without(batch, "Label"), {}, {}, target), decoded, 0), "");
}

// On a GPU, these share their loads of the transitions.
TEST(Crf, ManySequencesOfManyTagsMatchTheLogDomain) {
  std::vector<int64_t> lengths(67);
  for (size_t at = 0; at < lengths.size(); at += at < 8 ? 1 : 29) lengths[at] = static_cast<int64_t>(at + 2) % 5;
  Tensors batch = packed_batch(lengths, 99);
  batch["Label"].elements<int64_t>()[3] = -1;
  expect_everywhere(batch, by_logarithms(batch), partly_labelled());
}

TEST(Crf, WithOneTagTheExpectedMovesCancelTheGoldOnes) {
  Tensors batch = floats_as(packed_batch(std::vector<int64_t>(40, 30), 1), DType::float32);
  batch["LogLikelihood@GRAD"] = Tensor::filled({DType::float32, {40, 1}}, 1.3);
  const Tensors want = {{"Transition@GRAD", Tensor::filled({DType::float64, {3, 1}}, 0)}};
  for (const CallOptions& target : every_target(crf()))
    EXPECT_EQ(difference(crf().gradient().value().call(batch, {}, {}, target), want, 2e-4), "") << text_of(target);
}

TEST(Crf, HugeUpstreamGradientsDoNotOverflow) {
  Tensors batch = packed_batch(many_lengths(4), 3, 1, 20);
  constrain_to_bio(batch, -INFINITY);
  Tensors want = without(by_enumeration(batch), "LogLikelihood");
  for (auto& [name, tensor] : want)
    std::ranges::for_each(tensor.elements<double>(), [](double& slope) { slope *= 1e30; });
  batch["LogLikelihood@GRAD"] = Tensor::filled({DType::float64, {35, 1}}, 1e30);
  for (const CallOptions& target : every_target(crf())) {
    EXPECT_EQ(
        difference(crf().gradient().value().call(floats_as(batch, DType::float32), {}, {}, target), want, 1e-4, 1e30),
        "");
  }
}

TEST(Crf, BadDataIsNamedByPortPositionAndValue) {
  const Tensors packed = packed_batch({2, 3}, 4);
  const auto expect_refusal = [](Tensors batch, const char* port, const std::vector<int64_t>& values,
                                 const std::string& message) {
    batch[port] = Tensor::of({std::ssize(values)}, values);
    for (const CallOptions& target : every_target(crf())) {
      EXPECT_EQ(error_of([&] { loss_and_gradients(batch, {}, target); }),
                crf().gradient().value().title() + ": " + message)
          << text_of(target);
    }
  };
  expect_refusal(packed, "Label", {0, 1, 4, -7, 0},
                 "Label[2] is 4; a label must be a tag from 0 to 3, or ignore_index");
  expect_refusal(packed, "Label", {0, INT64_MIN, 0, 0, 0},
                 "Label[1] is -9223372036854775808; a label must be a tag from 0 to 3, or ignore_index");
  expect_refusal(packed, "Offsets", {1, 2, 5}, "Offsets[0] is 1; the offsets must start at 0");
  expect_refusal(packed, "Offsets", {0, 4, 2, 5},
                 "Offsets[2] is 2; the offsets must never fall, and the one before is 4");
  expect_refusal(packed, "Offsets", {0, 1 << 30, 5},
                 "Offsets[1] is 1073741824; an offset cannot exceed the number of rows, 5");
  expect_refusal(packed, "Offsets", {0}, "Offsets[0] is 0; the last offset must be the number of rows, 5");
  expect_refusal(as_padded(packed), "Length", {2, 5}, "Length[1] is 5; a length must be from 0 to 4");
  expect_refusal(packed, "Length", {2, 3},
                 "Length goes with a padded Emission, but Emission has shape [5, 4]; give Offsets instead");
}

}  // namespace
}  // namespace opdock::testing
