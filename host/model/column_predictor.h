// A trained model as a server or a library offers it: columns of cells go in, and an answer for each row comes out.
#pragma once

#include <mutex>
#include <set>

#include "model/span_predictor.h"

namespace opdock {

struct RowAnswers {
  std::vector<double> numbers;                      ///< If the label is a number.
  std::vector<std::string> labels;                  ///< If it is not.
  std::vector<double> probabilities;                ///< Of those labels, if the model gives them.
  std::vector<std::vector<PredictedSpan>> spans{};  ///< For each sentence, if they were asked for.
  std::string warning{};                            ///< Why the rows may not be what was meant, or nothing.
};

class ColumnPredictor {
 public:
  ColumnPredictor(Model model, Device device);
  ColumnPredictor(const ColumnPredictor&) = delete;
  ColumnPredictor& operator=(const ColumnPredictor&) = delete;

  const Pipeline& pipeline() const { return predictor_.pipeline(); }
  std::vector<ColumnUse> columns() const { return model_.feeds.columns(); }
  /// Whether a column of that name is of any use. The caller leaves the others out.
  bool reads(std::string_view column) const;
  /// In SVMlight, a column that is left out is zeros.
  bool needs_every_column() const { return model_.data.format != DataOptions::Format::svmlight; }
  /// Whether rows come in sentences or queries.
  bool takes_offsets() const;
  const Label& label() const { return model_.feeds.label(); }
  bool gives_numbers() const { return model_.feeds.label().kind() == Label::Kind::number; }
  bool gives_probabilities() const { return gives_probabilities_; }
  bool gives_spans() const { return model_.feeds.label().kind() == Label::Kind::spans; }
  /// It is planned at the first call, so that a model whose spans nobody wants needs no op for them.
  const Pipeline& span_pipeline() const { return span_predictor().pipeline(); }

  /// Without `offsets`, the rows are one sentence or query. `session` is one of pipeline(), and `for_spans`, if
  /// spans are wanted, one of span_pipeline(). Any threads may call it at once, each with its own.
  RowAnswers predict(const std::vector<TextColumn>& columns, std::optional<std::span<const int64_t>> offsets,
                     Session& session, Session* for_spans = nullptr) const;

 private:
  const SpanPredictor& span_predictor() const;

  Model model_;
  std::set<std::string> folded_names_;
  bool gives_probabilities_;
  Predictor predictor_;
  mutable std::mutex planning_spans_;
  mutable std::optional<SpanPredictor> span_predictor_;
};

/// Each number as a cell, which is empty for NaN.
std::vector<std::string> cells_of(std::span<const double> numbers);

}  // namespace opdock
