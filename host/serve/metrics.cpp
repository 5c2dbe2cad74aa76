#include "serve/metrics.h"

#include <fmt/format.h>

namespace opdock {
namespace {

std::string model_label(const std::string& model) {
  std::string label = "model=\"";
  for (const char letter : model) {
    if (letter == '\\' || letter == '"' || letter == '\n') label += '\\';
    label += letter == '\n' ? 'n' : letter;
  }
  return label + '"';
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

}  // namespace

void Metrics::add_model(const std::string& model) {
  const std::lock_guard lock(mutex_);
  models_.try_emplace(model);
}

void Metrics::count_inference(const std::string& model, int status, double seconds) {
  const std::lock_guard lock(mutex_);
  Model& counts = models_[model];
  ++counts.by_status[status];
  ++counts.by_duration[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  counts.seconds += seconds;
}

void Metrics::count_refusal(int status) {
  const std::lock_guard lock(mutex_);
  ++refusals_[status];
}

void Metrics::count(Event::Kind event) {
  const std::lock_guard lock(mutex_);
  if (event == Event::Kind::swapped || event == Event::Kind::rolled_back) ++reloads_;
  if (event == Event::Kind::rejected) ++rejections_;
}

std::string Metrics::text() const {
  const std::lock_guard lock(mutex_);
  std::string text = heading("opdock_requests_total", "counter", "Inference requests.");
  for (const auto& [name, model] : models_) {
    for (const auto& [status, count] : model.by_status)
      text += fmt::format("opdock_requests_total{{{},code=\"{}\"}} {}\n", model_label(name), status, count);
  }

  text +=
      heading("opdock_request_duration_seconds", "histogram", "Time to decode, run and encode an inference request.");
  for (const auto& [name, model] : models_) {
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < model.by_duration.size(); ++bucket) {
      const std::string bound = bucket < kBounds.size() ? fmt::format("{}", kBounds[bucket]) : "+Inf";
      text += fmt::format("opdock_request_duration_seconds_bucket{{{},le=\"{}\"}} {}\n", model_label(name), bound,
                          count += model.by_duration[bucket]);
    }
    text += fmt::format(
        "opdock_request_duration_seconds_sum{{{0}}} {1}\nopdock_request_duration_seconds_count{{{0}}} {2}\n",
        model_label(name), model.seconds, count);
  }

  text += heading("opdock_refused_requests_total", "counter", "Requests that were malformed, or past a limit.");
  for (const auto& [status, count] : refusals_)
    text += fmt::format("opdock_refused_requests_total{{code=\"{}\"}} {}\n", status, count);
  text += heading("opdock_reloads_total", "counter",
                  "Times that a pipeline moved to another plugin or to its edited file.");
  text += fmt::format("opdock_reloads_total {}\n", reloads_);
  text += heading("opdock_rejections_total", "counter", "Plugin files and pipeline edits that were refused.");
  return text + fmt::format("opdock_rejections_total {}\n", rejections_);
}

}  // namespace opdock
