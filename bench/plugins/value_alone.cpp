// Four losses as values alone, to time beside the same with slopes by hand.
#include <opdock/sdk.h>

OPDOCK_KERNELS_BEGIN

struct Huber {
  template <class R>
  OPDOCK_FORMULA R value(R x, R y) {
    const R size = abs(y - x);
    return select(size < 1, 0.5 * size * size, size - 0.5);
  }
};

struct Logits {
  template <class R>
  OPDOCK_FORMULA R value(R logit, R label) {
    return softplus(logit) - label * logit;
  }
};

struct PseudoHuber {
  template <class R>
  OPDOCK_FORMULA R value(R x, R y) {
    const R residual = y - x;
    return sqrt(1 + residual * residual) - 1;
  }
};

struct Focal {
  template <class R>
  OPDOCK_FORMULA R value(R logit, R label) {
    const R entropy = softplus(logit) - label * logit;
    return pow(1 - exp(-entropy), 1.5) * entropy;
  }
};

struct HuberByHand {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R x, R y) {
    const R residual = y - x;
    const R slope = clamp(residual, -1, 1);
    return {.value = slope * (residual - 0.5 * slope), .slopes = {-slope}};
  }
};

struct LogitsByHand {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R logit, R label) {
    const auto [loss, slope] = logistic(logit, label);
    return {.value = loss, .slopes = {slope}};
  }
};

struct PseudoHuberByHand {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R x, R y) {
    const R residual = y - x;
    const R root = sqrt(1 + residual * residual);
    return {.value = root - 1, .slopes = {-residual / root}};
  }
};

struct FocalByHand {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R logit, R label) {
    const auto [entropy, slope] = logistic(logit, label);
    const R right = exp(-entropy);
    const R weight = pow(1 - right, 1.5);
    return {.value = weight * entropy, .slopes = {weighted(weight, slope * (1 + 1.5 * right * entropy / (1 - right)))}};
  }
};

const Registration kLosses(pointwise_kernels<Huber>("huber_alone"), pointwise_kernels<HuberByHand>("huber_by_hand"),
                           pointwise_kernels<Logits>("logits_alone"), pointwise_kernels<LogitsByHand>("logits_by_hand"),
                           pointwise_kernels<PseudoHuber>("pseudo_huber_alone"),
                           pointwise_kernels<PseudoHuberByHand>("pseudo_huber_by_hand"),
                           pointwise_kernels<Focal>("focal_alone"), pointwise_kernels<FocalByHand>("focal_by_hand"));

OPDOCK_KERNELS_END

#if defined(OPDOCK_BACKEND_BASELINE)
namespace {

std::vector<opdock::sdk::Op> losses() {
  std::vector<opdock::sdk::Op> ops;
  for (const std::string name : {"huber", "logits", "pseudo_huber", "focal"}) {
    for (const char* form : {"_alone", "_by_hand"}) {
      ops.push_back(opdock::sdk::pointwise_op({.name = name + form,
                                               .doc = "",
                                               .inputs = {{"X", ""}, {"Y", ""}},
                                               .outputs = {{"Out", ""}},
                                               .gradients = {"X"},
                                               .examples = {}}));
    }
  }
  return ops;
}

}  // namespace
#endif

OPDOCK_PLUGIN(.name = "value_alone", .version = {1, 0, 0}, .doc = "For the benchmarks.", .ops = losses())
