#include "core/wording.h"
#include "model/model_follower.h"
#include "serve/served.h"

namespace opdock {
namespace {

constexpr int64_t kMostRows = 100'000;
constexpr const char* kOffsets = "offsets";
constexpr const char* kPrediction = "prediction";
constexpr const char* kProbability = "probability";
constexpr const char* kSpans = "spans";

TextColumn column_of(const Payload& input) {
  if (input.shape.empty() || input.shape.size() > 2 || (input.shape.size() == 2 && input.shape[1] != 1))
    fail("{} has shape {}; a column must be [rows] or [rows, 1]", in_quotes(input.name), text_of(input.shape));
  if (input.shape[0] < 1 || input.shape[0] > kMostRows) {
    fail(ErrorKind::limit, "{} has {} rows; it must have from 1 to the limit of {}", in_quotes(input.name),
         input.shape[0], kMostRows);
  }
  return {input.name, input.tensor ? cells_of(input.tensor->to_doubles()) : input.texts};
}

class ServedModel final : public Served {
 public:
  explicit ServedModel(std::shared_ptr<const ColumnPredictor> predictor) : predictor_(std::move(predictor)) {}

  const Pipeline& pipeline() const override { return predictor_->pipeline(); }

  Signature signature() const override {
    const auto port = [](const std::string& name, bool is_number) {
      return Signature::Port{name, is_number ? std::optional(DType::float64) : std::nullopt, {kUnknownDim}};
    };
    Signature ports;
    for (const ColumnUse& column : predictor_->columns()) ports.inputs.push_back(port(column.name, column.is_number));
    if (predictor_->takes_offsets()) ports.inputs.push_back({kOffsets, DType::int64, {kUnknownDim}});
    ports.outputs.push_back(port(kPrediction, predictor_->gives_numbers()));
    if (predictor_->gives_probabilities()) ports.outputs.push_back(port(kProbability, true));
    if (predictor_->gives_spans()) ports.outputs.push_back(port(kSpans, false));
    return ports;
  }

  bool declares(const std::string& input) const override { return is_offsets(input) || predictor_->reads(input); }

  InferenceResult infer(const InferenceRequest& request, Session& session, const OpenSession& open) const override {
    std::vector<TextColumn> columns;
    std::optional<Tensor> offsets;
    for (const Payload& input : request.inputs) {
      if (!is_offsets(input.name)) {
        columns.push_back(column_of(input));
        continue;
      }
      if (!input.tensor || is_floating(input.tensor->dtype())) fail("{} must be INT32 or INT64", kOffsets);
      offsets = input.tensor->as(DType::int64);
    }
    std::optional<Session> for_spans;
    if (index_of(request.outputs, kSpans) >= 0) for_spans = open(predictor_->span_pipeline());
    RowAnswers answers = predictor_->predict(
        columns, offsets ? std::optional<std::span<const int64_t>>(offsets->elements<int64_t>()) : std::nullopt,
        session, for_spans ? &*for_spans : nullptr);
    const Shape shape = {std::ssize(columns[0].cells)};
    Payloads outputs;
    if (predictor_->gives_numbers()) {
      outputs.push_back(Payload::of(kPrediction, Tensor::of(shape, answers.numbers)));
    } else {
      outputs.push_back({kPrediction, shape, std::nullopt, std::move(answers.labels)});
    }
    if (predictor_->gives_probabilities())
      outputs.push_back(Payload::of(kProbability, Tensor::of(shape, answers.probabilities)));
    if (for_spans) {
      outputs.push_back(
          {kSpans,
           {std::ssize(answers.spans)},
           std::nullopt,
           texts_of(answers.spans, [](const std::vector<PredictedSpan>& spans) { return json_of(spans); })});
    }
    return {std::move(outputs), std::move(answers.warning)};
  }

 private:
  bool is_offsets(const std::string& input) const { return input == kOffsets && predictor_->takes_offsets(); }

  std::shared_ptr<const ColumnPredictor> predictor_;
};

}  // namespace

ServedFile served_model(Host& host, const std::filesystem::path& file, Device device) {
  ServedFile served;
  served.following = follow_model(host, file, device, [versions = served.versions](auto predictor) {
    versions->set(std::make_shared<ServedModel>(std::move(predictor)));
  });
  return served;
}

}  // namespace opdock
