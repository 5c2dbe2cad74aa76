#include "train/scorer.h"

#include <cmath>

#include "model/text.h"
#include "train/objective.h"
#include "train/ranking.h"

namespace opdock {
namespace {

constexpr size_t kMostMetrics = 100;
constexpr double kLeastProbability = 1e-15;  // So that a class which training never saw costs a finite amount.

template <class Term>
double mean_of(int64_t count, const Term& term) {
  double sum = 0;
  for (int64_t index = 0; index < count; ++index) sum += term(index);
  return sum / static_cast<double>(count);
}

SpanScore score_spans(const Examples& examples, const Predictions& predictions) {
  const std::vector<std::string>& classes = examples.gold->classes;
  return count_spans(RowTags::of_classes(classes, examples.gold->values),
                     RowTags::of_classes(classes, predictions.values),
                     examples.offsets.empty() ? std::vector<int64_t>{0, examples.rows} : examples.offsets);
}

}  // namespace

Scorer::Scorer(const Model& model) : model_(model) {
  within_file(model.recipe.source(), [&] {
    const JsonPlace list = model.recipe.settings()["metrics"];
    for (const JsonPlace& place : list.items(kMostMetrics)) metrics_.push_back(read_metric(place, model));
    if (metrics_.empty()) list.expected("at least one metric");
  });
  if (std::ranges::count(metrics_, Kind::loss, &Metric::kind) == 0) return;
  try {
    loss_pipeline_ = model.recipe.pipeline_for({model.recipe.loss()});
  } catch (const Error& error) {
    // A model predicts without the plugin of its loss.
    if (error.kind() != ErrorKind::not_found) throw;
    std::erase_if(metrics_, [](const Metric& metric) { return metric.kind == Kind::loss; });
  }
}

Scorer::Metric Scorer::read_metric(const JsonPlace& place, const Model& model) {
  constexpr std::string_view kWithCutoff = "ndcg@";
  Metric metric{place.string(), Kind::ndcg};
  if (metric.name.starts_with(kWithCutoff)) {
    const double cutoff = number_in(metric.name.substr(kWithCutoff.size())).value_or(0);
    if (cutoff < 1 || cutoff > INT32_MAX || cutoff != std::floor(cutoff)) place.expected(R"(a cutoff as in "ndcg@10")");
    metric.cutoff = static_cast<int64_t>(cutoff);
  } else {
    metric.kind = static_cast<Kind>(
        place.choice({"accuracy", "log_loss", "rmse", "mae", "loss", "map", "ndcg", "precision", "recall", "f1"}));
  }
  const Label::Kind label = model.feeds.label().kind();
  if (metric.kind >= Kind::precision) {
    if (label != Label::Kind::spans) place.refuse(R"({} needs a "class" with "spans": true)", metric.name);
  } else if ((metric.kind >= Kind::rmse) != (label == Label::Kind::number)) {
    place.refuse(R"({} needs a "{}" under "feed")", metric.name, label == Label::Kind::number ? "class" : "target");
  }
  return metric;
}

bool Scorer::needs_probabilities() const { return std::ranges::count(metrics_, Kind::log_loss, &Metric::kind) > 0; }

double Scorer::measure(const Metric& metric, const Examples& examples, const Predictions& predictions,
                       const Score& score) const {
  const std::span<const double> gold = examples.gold->values;
  const std::span<const double> made = predictions.values;
  const auto over_rows = [&](const auto& term) { return mean_of(examples.rows, term); };
  const auto over_queries = [&](const auto& term) {
    if (examples.offsets.empty())
      fail(R"({} needs queries; give the rows a qid, or name a "group" column)", metric.name);
    return mean_of(examples.units(), [&](int64_t query) {
      const int64_t first = examples.offsets[query];
      const int64_t size = examples.offsets[query + 1] - first;
      return term(ranked(gold.subspan(first, size), made.subspan(first, size)));
    });
  };
  switch (metric.kind) {
    case Kind::accuracy: return over_rows([&](int64_t row) { return made[row] == gold[row] ? 1 : 0; });
    case Kind::log_loss:
      return over_rows(
          [&](int64_t row) { return -std::log(std::max(predictions.gold_probabilities[row], kLeastProbability)); });
    case Kind::rmse: return std::sqrt(over_rows([&](int64_t row) { return std::pow(made[row] - gold[row], 2); }));
    case Kind::mae: return over_rows([&](int64_t row) { return std::abs(made[row] - gold[row]); });
    case Kind::loss: {
      Examples labelled = examples;
      model_.feeds.feed_label(labelled, examples.gold->values);
      Session session(*loss_pipeline_);
      return total_loss(model_, session, labelled) / static_cast<double>(examples.units());
    }
    case Kind::map: return over_queries(average_precision);
    case Kind::ndcg: return over_queries([&](const std::vector<double>& order) { return ndcg(order, metric.cutoff); });
    case Kind::precision: return score.spans->overall.precision();
    case Kind::recall: return score.spans->overall.recall();
    case Kind::f1: break;
  }
  return score.spans->overall.f1();
}

Score Scorer::score(const Examples& examples, const Predictions& predictions) const {
  Score score{examples.rows, examples.offsets.empty() ? 0 : examples.units(), examples.counts};
  if (!examples.gold) return score;
  if (model_.feeds.label().kind() == Label::Kind::spans) score.spans = score_spans(examples, predictions);
  for (const Metric& metric : metrics_)
    score.metrics.emplace_back(metric.name, measure(metric, examples, predictions, score));
  return score;
}

double Scorer::merit(const Score& score) const {
  const Kind kind = metrics_[0].kind;
  return (kind >= Kind::log_loss && kind <= Kind::loss ? -1 : 1) * score.metrics[0].second;
}

}  // namespace opdock
