// Labels, ids, offsets and lengths. They start valid, and the input spoils some. Valid ones must be accepted, and every
// instruction set must refuse the others in the same words.
#include <fuzzer/FuzzedDataProvider.h>
#include <opdock/testing.h>

#include <cmath>
#include <set>

#include "fuzzing.h"

namespace opdock::fuzzing {
namespace {

struct Call {
  std::string op;
  Tensors inputs;
  Attributes attributes{};
};

class Drawing {
 public:
  explicit Drawing(std::string_view bytes) : input_(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()) {}

  bool is_spoilt() const { return is_spoilt_; }

  Call call() {
    // Few rows and columns, or many of one, which reach other kernels.
    const int64_t stretched = number(0, 7);
    const int64_t columns = number(1, stretched == 1 ? 80 : 9);
    const int64_t groups = number(1, stretched == 2 ? 40 : 3);
    const int64_t steps = number(1, stretched == 3 ? 700 : 6);
    const int64_t rows = groups * steps;
    switch (number(0, 6)) {
      case 0:
        return {"label_smooth_cross_entropy",
                {{"Logits", scores({rows, columns})}, {"Label", indices({rows}, columns)}}};
      case 1: return {"feature_sum", {{"Table", scores({groups, columns})}, {"Ids", indices({steps, 3}, groups)}}};
      case 2:
        return {"query_rank_loss",
                {{"Score", scores({steps})},
                 {"Relevance", testing::random_integers({steps}, 0, 0, 3).as(floats_)},
                 {"Offsets", offsets(groups, steps)}},
                {{"weighting", input_.PickValueInArray({"none", "ndcg"})}}};
      case 3: return crf("crf_decoding", groups, steps, columns);
      case 4: return crf("crf_marginals", groups, steps, columns);
      case 5: return crf("crf_nbest", groups, steps, columns);
      default: return crf("linear_chain_crf", groups, steps, columns);
    }
  }

 private:
  int64_t number(int64_t least, int64_t most) { return input_.ConsumeIntegralInRange(least, most); }

  Call crf(const std::string& op, int64_t sequences, int64_t steps, int64_t tags) {
    const bool is_padded = input_.ConsumeBool();
    const Shape rows = is_padded ? Shape{sequences, steps} : Shape{sequences * steps};
    Shape emission = rows;
    emission.push_back(tags);
    Call call{op, {{"Emission", scores(emission)}, {"Transition", scores({tags + 2, tags})}}};
    if (input_.ConsumeBool()) {
      call.inputs[is_padded ? "Length" : "Offsets"] =
          is_padded ? indices({sequences}, steps + 1) : offsets(sequences, sequences * steps);
    }
    if (input_.ConsumeBool()) call.inputs["Mask"] = below(rows, 2).as(DType::boolean);
    if (op == "crf_nbest") call.attributes["n"] = number(1, 9);
    if (op != "linear_chain_crf") return call;
    call.inputs["Label"] = indices(rows, tags);
    if (input_.ConsumeBool()) call.attributes["unknown_index"] = int64_t{-1};
    return call;
  }

  Tensor scores(const Shape& shape) {
    const Tensor tensor = testing::random_normal(shape, number(0, 255), input_.PickValueInArray({1.0, 60.0}));
    for (int64_t left = number(0, 3); left > 0; --left)
      tensor.elements<double>()[number(0, tensor.size() - 1)] =
          input_.PickValueInArray<double>({-HUGE_VAL, HUGE_VAL, NAN, 3e38, -3e38});
    return tensor.as(floats_);
  }

  Tensor below(const Shape& shape, int64_t end) {
    Tensor tensor = testing::random_integers(shape, number(0, 255), 0, INT32_MAX);
    for (int64_t& element : tensor.elements<int64_t>()) element %= end;
    return tensor;
  }

  Tensor indices(const Shape& shape, int64_t end) { return spoilt(below(shape, end)); }

  Tensor offsets(int64_t groups, int64_t rows) {
    const Tensor tensor = below({groups + 1}, rows + 1);
    const std::span<int64_t> elements = tensor.elements<int64_t>();
    std::ranges::sort(elements);
    elements.front() = 0;
    elements.back() = rows;
    return spoilt(tensor);
  }

  Tensor spoilt(const Tensor& tensor) {
    const bool is_narrow = input_.ConsumeBool();
    for (int64_t left = number(0, 3); left > 0; --left) {
      is_spoilt_ = true;
      int64_t& element = tensor.elements<int64_t>()[number(0, tensor.size() - 1)];
      element = input_.ConsumeBool() ? number(-100, 100) : number(INT64_MIN, INT64_MAX);
      if (is_narrow) element = static_cast<int32_t>(element);
    }
    return is_narrow ? tensor.as(DType::int32) : tensor;
  }

  FuzzedDataProvider input_;
  DType floats_ = input_.PickValueInArray({DType::float32, DType::float64});
  bool is_spoilt_ = false;
};

}  // namespace

void try_input(std::string_view bytes) {
  Drawing drawing(bytes);
  const Call call = drawing.call();
  const Op op = host().op(call.op);
  std::set<std::string> refusals;
  for (const CallOptions& target : testing::every_target(op))
    refusals.insert(
        testing::error_of([&] { testing::values_and_gradients(op, call.inputs, call.attributes, target); }));
  require(refusals.size() == 1, "every kernel gives the same refusal");
  require(drawing.is_spoilt() || refusals.contains(""), "valid input is accepted: " + *refusals.begin());
}

}  // namespace opdock::fuzzing
