#include "train/report.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace opdock {
namespace {

std::string name_of(TrainingEnd ending) {
  return std::array{"finished", "converged", "stopped_early", "interrupted"}.at(static_cast<size_t>(ending));
}

std::string in_words(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

Json as_json(const SpanCounts& counts) {
  return {{"correct", counts.correct},       {"predicted", counts.predicted}, {"gold", counts.gold},
          {"precision", counts.precision()}, {"recall", counts.recall()},     {"f1", counts.f1()}};
}

Json as_json(const Score& score) {
  Json json = {
      {"rows", score.rows}, {"sequences", score.sequences}, {"counts", score.counts}, {"metrics", Json::object()}};
  for (const auto& [name, value] : score.metrics) json["metrics"][name] = value;
  if (!score.spans) return json;
  json["spans"] = as_json(score.spans->overall);
  Json& by_type = json["spans"]["by_type"] = Json::object();
  for (const auto& [type, counts] : score.spans->by_type) by_type[type] = as_json(counts);
  return json;
}

std::string span_line(const std::string& type, const SpanCounts& counts) {
  return fmt::format("  {:<16} {:>9.4f} {:>7.4f} {:>7.4f} {:>8} {:>10} {:>7}\n", on_one_line(type), counts.precision(),
                     counts.recall(), counts.f1(), counts.correct, counts.predicted, counts.gold);
}

}  // namespace

std::string json_of(const Score& score) { return dump_json(as_json(score), 2); }

std::string json_of(const Report& report) {
  Json json = {
      {"objective", report.objective}, {"seconds", report.seconds},     {"optimiser_seconds", report.optimiser_seconds},
      {"steps", report.steps},         {"kept_step", report.kept_step}, {"ending", name_of(report.ending)}};
  for (const auto& [split, score] : report.scores) json["data"][split] = as_json(score);
  return dump_json(json, 2);
}

std::string text_of(const std::string& title, const Score& score, bool by_type) {
  std::string text = fmt::format("{}: {} row{}", on_one_line(title), score.rows, score.rows == 1 ? "" : "s");
  if (score.sequences > 0) text += fmt::format(" in {} sequence{}", score.sequences, score.sequences == 1 ? "" : "s");
  for (const auto& [name, value] : score.metrics) text += fmt::format(", {} {:.6g}", name, value);
  const auto counted = [](const auto& count) { return fmt::format("{}: {}", in_words(count.first), count.second); };
  if (!score.counts.empty()) text += fmt::format(" ({})", fmt::join(texts_of(score.counts, counted), ", "));
  text += '\n';
  if (!score.spans || !by_type) return text;
  text += "  type             precision  recall      f1  correct  predicted    gold\n";
  for (const auto& [type, counts] : score.spans->by_type) text += span_line(type, counts);
  return text + span_line("overall", score.spans->overall);
}

std::string text_of(const Report& report) {
  std::string text = fmt::format("{} after {} {}{}, in {:.2f} s", in_words(name_of(report.ending)), report.steps,
                                 report.step_name, report.steps == 1 ? "" : "s", report.seconds);
  if (report.kept_step != report.steps) text += fmt::format("; kept {} {}", report.step_name, report.kept_step);
  text += fmt::format("; objective {:.8g}\n", report.objective);
  if (const auto train = report.scores.find("train"); train != report.scores.end())
    text += text_of(train->first, train->second, report.scores.size() == 1);
  for (const auto& [split, score] : report.scores) {
    if (split != "train") text += text_of(split, score, true);
  }
  return text;
}

}  // namespace opdock
