#include <opdock/serve.h>

#include "serve/routes.h"

namespace opdock {

struct Server::State {
  State(Host& host, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& options)
      : routes(host, pipelines, options), http(options, routes) {}

  Routes routes;
  HttpServer http;
};

Server::Server(Host& host, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& options)
    : state_(std::make_unique<State>(host, pipelines, options)) {}
Server::~Server() = default;
std::string Server::url() const { return state_->http.url(); }
void Server::run() { state_->http.run(); }
void Server::stop() { state_->http.stop(); }
bool Server::is_running_abandoned_requests() { return state_->http.is_running_abandoned_requests(); }

}  // namespace opdock
