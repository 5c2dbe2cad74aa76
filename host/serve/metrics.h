// Counts for Prometheus. Any threads may use it at once.
#pragma once

#include <opdock/host.h>

#include <array>
#include <map>
#include <mutex>
#include <string>

namespace opdock {

class Metrics {
 public:
  /// Makes a model's series exist before its first request.
  void add_model(const std::string& model);
  void count_inference(const std::string& model, int status, double seconds);
  void count_refusal(int status);
  void count(Event::Kind event);

  /// In the text format, version 0.0.4.
  std::string text() const;

 private:
  static constexpr std::array kBounds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                         0.025,  0.05,    0.1,    0.25,  1.0,    10.0};

  struct Model {
    std::map<int, uint64_t> by_status = {{200, 0}};
    std::array<uint64_t, kBounds.size() + 1> by_duration{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Model> models_;
  std::map<int, uint64_t> refusals_;
  uint64_t reloads_ = 0;
  uint64_t rejections_ = 0;
};

}  // namespace opdock
