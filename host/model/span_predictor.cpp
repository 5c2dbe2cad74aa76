#include "model/span_predictor.h"

#include <fmt/ranges.h>

#include "core/wording.h"

namespace opdock {
namespace {

constexpr const char* kProbability = "Probability";

// Each is named as its port. The names of the pipeline's values are the user's, so these get a prefix there.
const std::vector<InputConfig>& span_inputs() {
  static const std::vector<InputConfig> kInputs = {
      {"SpanStarts", {DType::int64, {kUnknownDim}}, {"opdock_spans"}},
      {"SpanTags", {DType::int64, {kUnknownDim}}, {"opdock_span_tags"}},
      {"SpanOffsets", {DType::int64, {kUnknownDim}}, {"opdock_span_bounds"}},
      {"TagsBefore", {DType::boolean, {kUnknownDim, kUnknownDim}}, {"opdock_spans", "opdock_tags"}},
      {"TagsAfter", {DType::boolean, {kUnknownDim, kUnknownDim}}, {"opdock_spans", "opdock_tags"}}};
  return kInputs;
}

std::string value_for(std::string_view port) { return fmt::format("opdock_{}", port); }

Pipeline plan_spans(const Model& model, Device device) {
  const Recipe& recipe = model.recipe;
  const std::string source = recipe.source().string();
  if (model.feeds.label().kind() != Label::Kind::spans || !model.feeds.needs_groups())
    fail(R"({}: it has no spans: those need a "class" with "spans": true, and sentences that are fed as "offsets")",
         source);
  const std::optional<JsonPlace> tags = recipe.settings()["predict"].find("class");
  PipelineConfig config = recipe.config();
  const auto decoder = std::ranges::find_if(config.nodes, [&](const NodeConfig& node) {
    return tags && std::ranges::any_of(node.outputs, [&](const auto& wire) { return wire.second == tags->string(); });
  });
  if (decoder == config.nodes.end()) fail(R"({}: train.predict: spans need a "class" that a node gives)", source);

  const Op decoding = recipe.op_of(decoder - config.nodes.begin());
  NodeConfig node = *decoder;
  for (InputConfig input : span_inputs()) {
    node.inputs[input.name] = value_for(input.name);
    input.name = value_for(input.name);
    config.inputs.push_back(std::move(input));
  }
  const std::vector<OpSchema>& ops = decoding.plugin_schema().ops;
  const auto weighing = std::ranges::find_if(ops, [&](const OpSchema& op) {
    return index_of(op.outputs, kProbability) >= 0 &&
           std::ranges::all_of(node.inputs, [&](const auto& wire) { return index_of(op.inputs, wire.first) >= 0; });
  });
  if (weighing == ops.end())
    fail("{}: its tags come from {}, whose plugin has no op for the probability of a span", source, decoding.title());
  node.op = weighing->name;
  node.attributes.clear();
  node.outputs = {{kProbability, value_for(kProbability)}};
  config.nodes.push_back(std::move(node));
  return recipe.plan(part_for(std::move(config), {value_for(kProbability)}), device);
}

}  // namespace

std::string json_of(const std::vector<PredictedSpan>& spans) {
  const auto text = [](const PredictedSpan& span) {
    return fmt::format(R"({{"start": {}, "end": {}, "type": {}, "probability": {:.6g}}})", span.start, span.end,
                       json_string(span.type), span.probability);
  };
  return fmt::format("[{}]", fmt::join(texts_of(spans, text), ", "));
}

SpanPredictor::SpanPredictor(const Model& model, Device device)
    : model_(model), pipeline_(plan_spans(model, device)), tags_(parse_span_tags(model.feeds.label().classes())) {}

std::vector<std::vector<PredictedSpan>> SpanPredictor::predict(const Examples& examples, const Predictions& predictions,
                                                               Session& session) const {
  std::vector<std::vector<PredictedSpan>> sentences;
  const double* decoded = predictions.unmended.data();
  examples.for_each_batch([&](const Examples& batch) {
    const auto tag_at = [&](int64_t row) -> const SpanTag& { return tags_[static_cast<size_t>(decoded[row])]; };
    std::vector<int64_t> starts;
    std::vector<int64_t> span_tags;
    std::vector<int64_t> bounds = {0};
    std::vector<int32_t> before;
    std::vector<int32_t> after;
    for (int64_t unit = 0; unit < batch.units(); ++unit) {
      const int64_t first = batch.first_row(unit);
      std::vector<PredictedSpan>& found = sentences.emplace_back();
      for (int64_t start = first, end = first; start < batch.first_row(unit + 1); start = end) {
        for (++end; end < batch.first_row(unit + 1) && tag_at(end).continues(tag_at(end - 1));) ++end;
        if (!tag_at(start).is_inside) continue;
        found.push_back({start - first, end - first, std::string(tag_at(start).type), 0});
        starts.push_back(start);
        for (int64_t row = start; row < end; ++row) span_tags.push_back(static_cast<int64_t>(decoded[row]));
        bounds.push_back(std::ssize(span_tags));
        for (const SpanTag& neighbour : tags_) {
          before.push_back(tag_at(start).continues(neighbour) ? 0 : 1);
          after.push_back(neighbour.continues(tag_at(end - 1)) ? 0 : 1);
        }
      }
    }
    Tensors inputs = model_.inputs_for(batch);
    for (const auto& [port, list] :
         {std::pair("SpanStarts", &starts), {"SpanTags", &span_tags}, {"SpanOffsets", &bounds}})
      inputs[value_for(port)] = Tensor::of({std::ssize(*list)}, *list);
    for (const auto& [port, flags] : {std::pair("TagsBefore", &before), {"TagsAfter", &after}})
      inputs[value_for(port)] = Tensor::of({std::ssize(starts), std::ssize(tags_)}, *flags).as(DType::boolean);
    session.set_inputs(inputs);
    const std::vector<double> probabilities = session.run().at(value_for(kProbability)).to_doubles();
    auto probability = probabilities.begin();
    for (std::vector<PredictedSpan>& found : std::span(sentences).last(batch.units())) {
      for (PredictedSpan& span : found) span.probability = *probability++;
    }
    decoded += batch.rows;
  });
  return sentences;
}

}  // namespace opdock
