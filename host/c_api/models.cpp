#include <nlohmann/json.hpp>

#include "c_api/boundary.h"
#include "model/model_follower.h"

using namespace opdock;
using namespace opdock::c_api;

struct opdock_model {
  // A reload may still be setting it when the model is destroyed.
  std::shared_ptr<Latest<ColumnPredictor>> predictor = std::make_shared<Latest<ColumnPredictor>>();
  std::shared_ptr<void> following;
};

struct opdock_predictions {
  RowAnswers answers;
  std::vector<const char*> labels{};
};

namespace {

std::vector<std::string> cells_in(const opdock_column& column, size_t rows) {
  if ((column.texts == nullptr) == (column.numbers == nullptr))
    fail("the column {} must have either texts or numbers", in_quotes(column.name));
  if (column.numbers) return cells_of({column.numbers, rows});
  return texts_of(std::span(column.texts, rows), [](const char* text) { return text ? text : ""; });
}

template <class T>
const T* data_or_null(const std::vector<T>& list) {
  return list.empty() ? nullptr : list.data();
}

}  // namespace

opdock_status opdock_model_load(opdock_host* host, const char* file, const char* device, opdock_model** model,
                                opdock_error* error) {
  return guarded(error, [&] {
    required(model, "model");
    auto made = std::make_unique<opdock_model>();
    made->following = follow_model(required(host, "host")->host, required(file, "file"), device_named(device),
                                   [latest = made->predictor](auto version) { latest->set(std::move(version)); });
    *model = made.release();
  });
}

void opdock_model_destroy(opdock_model* model) { delete model; }

opdock_status opdock_model_describe(const opdock_model* model, char** json, opdock_error* error) {
  return guarded(error, [&] {
    const auto pinned = required(model, "model")->predictor->pin();
    const ColumnPredictor& predictor = *pinned;
    Json columns = Json::array();
    for (const ColumnUse& column : predictor.columns())
      columns.push_back({{"name", column.name}, {"is_number", column.is_number}});
    const Json facts = {{"columns", columns},
                        {"takes_offsets", predictor.takes_offsets()},
                        {"predicts", predictor.label().kind_name()},
                        {"classes", predictor.label().classes()},
                        {"gives_probabilities", predictor.gives_probabilities()}};
    give_json(dump_json(facts, 2), json);
  });
}

opdock_status opdock_model_predict(const opdock_model* model, const opdock_rows* rows, opdock_predictions** predictions,
                                   opdock_error* error) {
  return guarded(error, [&] {
    required(predictions, "predictions");
    const auto pinned = required(model, "model")->predictor->pin();
    const ColumnPredictor& predictor = *pinned;
    const opdock_rows& given = sized(rows, "rows");
    if (given.row_count == 0) fail("row_count is 0, so there is nothing to predict");
    std::vector<TextColumn> columns;
    for (const opdock_column& column : list_of(given.columns, given.column_count, "columns")) {
      if (predictor.reads(required(column.name, "a column's name")))
        columns.push_back({column.name, cells_in(column, given.row_count)});
    }
    const std::span<const int64_t> offsets = list_of(given.offsets, given.offset_count, "offsets");
    Session session(predictor.pipeline());
    auto made = std::make_unique<opdock_predictions>();
    made->answers = predictor.predict(columns, offsets.empty() ? std::nullopt : std::optional(offsets), session);
    for (const std::string& label : made->answers.labels) made->labels.push_back(label.c_str());
    *predictions = made.release();
  });
}

void opdock_predictions_destroy(opdock_predictions* predictions) { delete predictions; }

const char* const* opdock_predictions_labels(const opdock_predictions* predictions) {
  return predictions ? data_or_null(predictions->labels) : nullptr;
}

const double* opdock_predictions_numbers(const opdock_predictions* predictions) {
  return predictions ? data_or_null(predictions->answers.numbers) : nullptr;
}

const char* opdock_predictions_warning(const opdock_predictions* predictions) {
  return predictions && !predictions->answers.warning.empty() ? predictions->answers.warning.c_str() : nullptr;
}

const double* opdock_predictions_probabilities(const opdock_predictions* predictions) {
  return predictions ? data_or_null(predictions->answers.probabilities) : nullptr;
}
