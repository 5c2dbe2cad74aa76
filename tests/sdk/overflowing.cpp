// Each of these is right on random inputs, and wrong at an extreme.
#include <opdock/sdk.h>

OPDOCK_KERNELS_BEGIN

struct OfOneInput {
  static constexpr PointwiseForm kForm{.inputs = 1};
};

struct Overflows : OfOneInput {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R x) {
    return {.value = log(1 + exp(x)), .slopes = {sigmoid(x)}};
  }
};

struct Cancels : OfOneInput {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R x) {
    const R size = abs(x);
    return {.value = select(x == 0, 1, (1 - exp(-size)) / size),
            .slopes = {select(x == 0, 0, (exp(-size) * (1 + size) - 1) / (x * size))}};
  }
};

struct DividesByZero : OfOneInput {
  template <class R>
  OPDOCK_FORMULA Point<R> at(R x) {
    return {.value = abs(x), .slopes = {x / abs(x)}};
  }
};

const Registration kFaulty(pointwise_kernels<Overflows>("overflows"), pointwise_kernels<Cancels>("cancels"),
                           pointwise_kernels<DividesByZero>("divides_by_zero"));

OPDOCK_KERNELS_END

#if defined(OPDOCK_BACKEND_BASELINE)
namespace {

opdock::sdk::Op of_one_input(const char* name, double value_at_one, double slope_at_one) {
  return opdock::sdk::pointwise_op({
      .name = name,
      .doc = "For tests.",
      .inputs = {{"X", "Any numbers."}},
      .outputs = {{"Out", "The result."}},
      .gradients = {"X"},
      .examples = {{.doc = "one",
                    .given = {{"X", {}, {1}}, {"Out@GRAD", {}, {1}}},
                    .expected = {{"Out", {}, {value_at_one}}, {"X@GRAD", {}, {slope_at_one}}}}},
  });
}

// Its sum and its mean change places, which its batch table does not allow for.
opdock::sdk::Op with_a_false_batch(opdock::sdk::Op op) {
  op.attributes.back().choices = {"none", "mean", "sum"};
  return op;
}

}  // namespace
#endif

OPDOCK_PLUGIN(.name = "overflowing", .version = {1, 0, 0}, .doc = "For tests.",
              .ops = {of_one_input("overflows", 1.3132617, 0.7310586), of_one_input("cancels", 0.6321206, -0.2642411),
                      with_a_false_batch(of_one_input("divides_by_zero", 1, 1))})
