#include <cmath>

#include "model/predictor.h"
#include "serve/served.h"

namespace opdock {
namespace {

constexpr int64_t kMostRows = 100'000;
constexpr const char* kOffsets = "offsets";
constexpr const char* kPrediction = "prediction";
constexpr const char* kProbability = "probability";

std::vector<std::string> cells_of(const Payload& column) {
  if (column.shape.empty() || column.shape.size() > 2 || (column.shape.size() == 2 && column.shape[1] != 1))
    fail("{} has shape {}; a column must be [rows] or [rows, 1]", in_quotes(column.name), text_of(column.shape));
  if (column.shape[0] < 1 || column.shape[0] > kMostRows)
    fail("{} has {} rows; it must have from 1 to the limit of {}", in_quotes(column.name), column.shape[0], kMostRows);
  if (!column.tensor) return column.texts;
  return texts_of(column.tensor->to_doubles(),
                  [](double value) { return std::isnan(value) ? "" : fmt::format("{}", value); });
}

std::vector<int64_t> offsets_in(const Payload& given, int64_t rows) {
  if (!given.tensor || is_floating(given.tensor->dtype())) fail("{} must be INT32 or INT64", kOffsets);
  const Tensor wide = given.tensor->as(DType::int64);
  const std::span<const int64_t> offsets = wide.elements<int64_t>();
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != rows ||
      std::ranges::adjacent_find(offsets, std::greater_equal()) != offsets.end())
    fail("{} must start at 0, rise at each step, and end at the number of rows, which is {}", kOffsets, rows);
  return {offsets.begin(), offsets.end()};
}

class ServedModel final : public Served {
 public:
  ServedModel(Model model, Device device)
      : model_(std::move(model)),
        has_probabilities_(Predictor::offers_probabilities(model_)),
        predictor_(model_, has_probabilities_, device) {}

  const Pipeline& pipeline() const override { return predictor_.pipeline(); }

  Signature signature() const override {
    const auto port = [](const std::string& name, bool is_number) {
      return Signature::Port{name, is_number ? std::optional(DType::float64) : std::nullopt, {kUnknownDim}};
    };
    Signature ports;
    for (const ColumnUse& column : model_.feeds.columns()) ports.inputs.push_back(port(column.name, column.is_number));
    if (takes_offsets()) ports.inputs.push_back({kOffsets, DType::int64, {kUnknownDim}});
    ports.outputs.push_back(port(kPrediction, model_.feeds.label().kind() == Label::Kind::number));
    if (has_probabilities_) ports.outputs.push_back(port(kProbability, true));
    return ports;
  }

  Payloads infer(const Payloads& inputs, Session& session) const override {
    std::vector<std::vector<std::string>> columns;
    const Table table = table_of(inputs, columns);
    const Predictions made =
        predictor_.predict(within("the request", [&] { return model_.feeds.encode(table); }), session);
    const Label& label = model_.feeds.label();
    const Shape shape = {table.rows()};
    Payloads outputs;
    if (label.kind() == Label::Kind::number) {
      outputs.push_back(Payload::of(kPrediction, Tensor::of(shape, made.values)));
    } else {
      outputs.push_back({kPrediction, shape, std::nullopt, label.texts_for(made.values, table.offsets)});
    }
    if (has_probabilities_) outputs.push_back(Payload::of(kProbability, Tensor::of(shape, made.probabilities)));
    return outputs;
  }

 private:
  bool takes_offsets() const {
    using enum DataOptions::Format;
    const DataOptions& data = model_.data;
    return model_.feeds.needs_groups() || !data.group.empty() || data.format == conll || data.format == conllu;
  }

  // `columns` gets the text, which the table only points to.
  Table table_of(const Payloads& inputs, std::vector<std::vector<std::string>>& columns) const {
    Table table;
    table.place_name = "row";
    table.missing = model_.data.missing;
    table.omits_zeros = model_.data.format == DataOptions::Format::svmlight;
    const int offsets = takes_offsets() ? index_of(inputs, kOffsets) : -1;
    for (int index = 0; index < std::ssize(inputs); ++index) {
      if (index == offsets) continue;
      table.names.push_back(inputs[index].name);
      if (columns.emplace_back(cells_of(inputs[index])).size() != columns[0].size()) {
        fail("{} has {} rows, but {} has {}", in_quotes(table.names.back()), columns.back().size(),
             in_quotes(table.names[0]), columns[0].size());
      }
    }
    if (columns.empty())
      fail("the request has no columns; the model takes {}", listed(names_of(model_.feeds.columns())));
    std::vector<std::string_view> cells(columns.size());
    for (int64_t row = 0; row < std::ssize(columns[0]); ++row) {
      std::ranges::transform(columns, cells.begin(), [&](const auto& column) { return std::string_view(column[row]); });
      table.add_row(row, cells);
    }
    if (takes_offsets())
      table.offsets = offsets < 0 ? std::vector<int64_t>{0, table.rows()} : offsets_in(inputs[offsets], table.rows());
    return table;
  }

  Model model_;
  bool has_probabilities_;
  Predictor predictor_;
};

}  // namespace

std::unique_ptr<Served> served_model(Host& host, const std::filesystem::path& file, Device device) {
  return std::make_unique<ServedModel>(Model::load(host, file), device);
}

}  // namespace opdock
