#include "properties.h"

namespace opdock::testing {
namespace {

TEST(CrfProperty, TheGuardKeepsTheScaledMethodAsRightAsTheLogDomain) {
  expect_property([] {
    const Tensors batch = hostile_batch(20, 12, 6);
    const Attributes attributes = {{"unknown_index", int64_t{-1}}};
    const Tensors want = by_logarithms(batch);
    for (const CallOptions& target : every_target(crf())) {
      RC_ASSERT(difference(loss_and_gradients(batch, attributes, target), want, 1e-8) == "");
      RC_ASSERT(difference(loss_and_gradients(floats_as(batch, DType::float32), attributes, target), want, 1e-4) == "");
      const Tensors loss_alone = crf().call(floats_as(batch, DType::float32), attributes, {}, target);
      RC_ASSERT(difference(loss_alone, {{"LogLikelihood", want.at("LogLikelihood")}}, 1e-4) == "");
    }
  });
}

TEST(CrfProperty, EachInstructionSetAgreesWithTheBaseline) {
  expect_property([] {
    const Tensors batch = floats_as(any_batch(40, 10, 70, 2), DType::float32);
    const Tensors want = loss_and_gradients(batch, {}, {.isa = Isa::baseline});
    for (const CallOptions& target : every_target(crf()))
      RC_ASSERT(difference(loss_and_gradients(batch, {}, target), want, 1e-4) == "");
  });
}

TEST(CrfProperty, EveryThreadCountGivesTheSameBits) {
  expect_property([] {
    const Tensors batch = floats_as(any_batch(120, 40, 80, 2), DType::float32);
    RC_ASSERT(difference_in_bits(loss_and_gradients(batch, {}, {.threads = static_cast<int>(pick(2, 7))}),
                                 loss_and_gradients(batch)) == "");
  });
}

TEST(CrfProperty, ASequenceDependsOnNeitherItsBatchNorTheLayout) {
  expect_property([] {
    const Tensors batch = any_batch(30, 15, 20, 3);
    const int64_t steps = batch.at("Offsets").elements<int64_t>()[1];
    const int64_t tags = batch.at("Emission").shape()[1];
    const Tensors alone = {{"Emission", Tensor({DType::float64, {steps, tags}}, batch.at("Emission").data())},
                           {"Label", Tensor({DType::int64, {steps}}, batch.at("Label").data())},
                           {"Transition", batch.at("Transition")}};
    for (const CallOptions& target : every_target(crf())) {
      const Tensors want = without(loss_and_gradients(floats_as(alone, DType::float32), {}, target), "Transition@GRAD");
      for (const Tensors& layout : {batch, as_padded(batch)}) {
        const Tensors got = loss_and_gradients(floats_as(layout, DType::float32), {}, target);
        Tensors first;
        for (const auto& [name, tensor] : want) first[name] = Tensor(tensor.type(), got.at(name).data());
        RC_ASSERT(difference(first, want, 1e-5) == "");
      }
    }
  });
}

}  // namespace
}  // namespace opdock::testing
