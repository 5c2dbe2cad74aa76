// Scores that fail the scaled method's guard.
#include <gtest/gtest.h>

#include <cmath>

#include "batches.h"

namespace opdock::testing {
namespace {

TEST(CrfSteep, EveryRowSizeMatchesTheLogDomain) {
  for (const int64_t tags : {1, 2, 4, 7, 8, 9, 17, 33, 67, 130}) {
    Tensors batch =
        packed_batch(tags < 20 ? std::vector<int64_t>{35, 17, 16, 1} : std::vector<int64_t>{18, 2}, tags, 1, 400);
    batch["Transition"] = random_normal(batch["Transition"].shape(), 7, tags % 2 == 0 ? 100 : 1);
    constrain_to_bio(batch, -HUGE_VAL);
    batch = held_by_float32(batch);
    SCOPED_TRACE(tags);
    expect_everywhere(batch, by_logarithms(batch));
  }
}

// One steep step among mild ones leaves every tag a marginal to carry.
TEST(CrfSteep, MildStepsKeepTheirDigitsBesideASteepOne) {
  Tensors batch = packed_batch({on_harness() ? 200 : 30'000, 40}, 5);
  constrain_to_bio(batch, -HUGE_VAL);
  const std::span<double> emission = batch["Emission"].elements<double>();
  for (const size_t step : {size_t{20}, emission.size() / 5 - 20}) {
    emission[step * 5] = 700;
    emission[(step + 1) * 5 + 2] = 900;
  }
  batch = held_by_float32(batch);
  expect_everywhere(batch, by_logarithms(batch));
}

// Some of these lie below the least exponent, some in the moat above it, and some beyond the largest score.
TEST(CrfSteep, PenaltiesOfEverySizeMatchTheEnumeration) {
  for (const double penalty : {-1e4, -1e5, -4.5e5, -6e5, -1e6, -1e9, 3e4}) {
    Tensors batch = packed_batch({5, 4, 3}, 3, 1, 300);
    constrain_to_bio(batch, penalty);
    batch["Emission"].elements<double>()[4] = penalty;
    batch["Label"].elements<int64_t>()[6] = -1;
    batch = held_by_float32(batch);
    SCOPED_TRACE(penalty);
    expect_everywhere(batch, by_enumeration(batch), partly_labelled());
  }
}

// Neither tag can reach the other. The second starts far below the least exponent, and gains at every step.
TEST(CrfSteep, AStateBelowTheLeastExponentWinsOnlyIfItTrulyDoes) {
  for (const double handicap : {-9e5, -2e6}) {
    for (const int64_t place : {0, 59}) {
      Tensors batch = packed_batch({60}, 2);
      batch["Transition"] = Tensor::of<double>({4, 2}, {0, 0, 0, 0, 0, -HUGE_VAL, -HUGE_VAL, 0});
      batch["Label"] = Tensor::filled(batch["Label"].type(), 0);
      for (int64_t step = 0; step < 60; ++step)
        batch["Emission"].elements<double>()[2 * step + 1] = step == place ? handicap : 20'000;
      batch = held_by_float32(batch);
      SCOPED_TRACE(handicap);
      expect_everywhere(batch, by_logarithms(batch));
    }
  }
}

TEST(CrfSteep, AStepWhoseBestTagHasNoWayInMatchesTheEnumeration) {
  for (const double way_in : {-30.0, -80.0, -300.0, -HUGE_VAL}) {
    Tensors batch = packed_batch(many_lengths(4), 3);
    for (int64_t row = 0; row < 5; ++row) batch["Transition"].elements<double>()[3 * row + 2] = way_in;
    for (int64_t& label : batch["Label"].elements<int64_t>()) label %= 2;
    for (int64_t at = 2; at < batch["Emission"].size(); at += 6) batch["Emission"].elements<double>()[at] = 90;
    batch = held_by_float32(batch);
    SCOPED_TRACE(way_in);
    expect_everywhere(batch, by_enumeration(batch));
  }
}

// Each step's weights then sum to less than the floor, though no state arrives below it.
TEST(CrfSteep, StepsThatAllButVanishMatchTheLogDomain) {
  for (const int64_t tags : {3, 40, 99}) {
    Tensors batch = packed_batch({4}, tags);
    for (int64_t row = 2; row < tags + 2; ++row) batch["Transition"].elements<double>()[row * tags] = -100;
    for (int64_t step = 1; step < 3; ++step) batch["Emission"].elements<double>()[step * tags] = 99;
    batch = held_by_float32(batch);
    SCOPED_TRACE(tags);
    expect_everywhere(batch, by_logarithms(batch));
  }
}

}  // namespace
}  // namespace opdock::testing
