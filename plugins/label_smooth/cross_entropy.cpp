// The cross entropies' arithmetic, once. The SDK makes every SIMD, threaded and CUDA kernel from it.
//
// A class's surprise is -log(softmax), which is log(sum(exp(logit - peak))) + (peak - logit). The first part is the
// same for the whole row, so neither the softmax nor the smoothed target is ever made.
#include <opdock/sdk/row.h>

OPDOCK_KERNELS_BEGIN

struct LabelCrossEntropy {
  template <class Row>
  OPDOCK_FORMULA auto value(Row& row) {
    const auto logit = row.input("Logits");
    const auto [peak, exponential] = row.shifted_exp(logit);
    const auto log_sum = log(row.sum(exponential));
    const auto of_label = log_sum + row.at_label("Label", peak - logit);

    // The even prior counts as 1 for each class, and its 1 / K is applied once.
    const auto prior = row.class_input("PriorDist", 1) * row.class_input("Weight", 1);
    const auto of_prior = row.sum(prior) * log_sum + row.sum(weighted(prior, peak - logit));
    const auto unit = select(row.has_input("PriorDist"), 1, 1 / row.size());

    const auto epsilon = row.attribute("epsilon");
    return weighted((1 - epsilon) * row.label_weight("Weight"), of_label) + weighted(epsilon * unit, of_prior);
  }
};

struct SoftCrossEntropy {
  template <class Row>
  OPDOCK_FORMULA auto value(Row& row) {
    const auto logit = row.input("Logits");
    const auto epsilon = row.attribute("epsilon");
    const auto target = row.class_input("Weight", 1) * ((1 - epsilon) * row.input("Target") + epsilon / row.size());
    const auto [peak, exponential] = row.shifted_exp(logit);
    return row.sum(target) * log(row.sum(exponential)) + row.sum(weighted(target, peak - logit));
  }
};

const Registration kCrossEntropies(row_kernels<LabelCrossEntropy>("label_smooth_cross_entropy"),
                                   row_kernels<SoftCrossEntropy>("soft_cross_entropy"));

OPDOCK_KERNELS_END
