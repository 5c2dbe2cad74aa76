// A pointwise loss written as its value alone. Build it with opdock_add_plugin(focal_loss KERNELS focal_loss.cpp).
#include <opdock/sdk.h>

OPDOCK_KERNELS_BEGIN
struct FocalLoss {
  template <class R>
  OPDOCK_FORMULA R value(R logit, R target, R gamma) {
    const R entropy = softplus(logit) - target * logit;
    return pow(1 - exp(-entropy), gamma) * entropy;
  }
};
const Registration kFocalLoss(pointwise_kernels<FocalLoss>("focal_loss"));
OPDOCK_KERNELS_END

OPDOCK_PLUGIN(.name = "focal_loss", .version = {1, 0, 0}, .doc = "An example of a pointwise loss.",
              .ops = {pointwise_op({
                  .name = "focal_loss",
                  .doc = "Binary cross entropy that gives little weight to what is already predicted well.",
                  .inputs = {{"Logits", "The log-odds."}, {"Labels", "The targets, from 0 to 1."}},
                  .outputs = {{"Loss", "The loss."}},
                  .attributes = {{.name = "gamma", .doc = "How strongly it does so.", .value = 2.0, .at_least = 0.0}},
                  .gradients = {"Logits"},
                  .domains = {{"Labels", 0, 1}},
                  .examples = {{.doc = "an even guess",
                                .given = {{"Logits", {1}, {0}}, {"Labels", {1}, {1}}, {"Loss@GRAD", {1}, {1}}},
                                .expected = {{"Loss", {1}, {0.1732868}}, {"Logits@GRAD", {1}, {-0.2982868}}}}},
              })})
