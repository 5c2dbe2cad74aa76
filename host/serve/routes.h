// What each URL does.
#pragma once

#include <opdock/host.h>

#include <span>

#include "serve/http.h"
#include "serve/metrics.h"
#include "serve/served.h"

namespace opdock {

class Routes final : public HttpHandler {
 public:
  Routes(Host& host, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& options);

  std::optional<std::string> lane_of(const HttpRequest& request) const override;
  bool is_health_check(const HttpRequest& request) const override;
  HttpResponse answer(const HttpRequest& request, const std::stop_token& client_gone) override;
  void count_refusal(int status) override { metrics_.count_refusal(status); }

 private:
  HttpResponse route(const HttpRequest& request, const std::stop_token& client_gone);
  HttpResponse route_model(const HttpRequest& request, const std::string& name, std::span<const std::string> rest,
                           const std::stop_token& client_gone);
  HttpResponse infer(const HttpRequest& request, const std::string& name, const Served& served,
                     const std::stop_token& client_gone);
  HttpResponse plugins();

  Host& host_;
  size_t run_memory_;
  Metrics metrics_;
  std::shared_ptr<void> subscription_;
  std::map<std::string, ServedFile, std::less<>> models_;
};

}  // namespace opdock
