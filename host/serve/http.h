// An HTTP/1.1 server with limits. It knows nothing of models.
#pragma once

#include <opdock/serve.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

namespace opdock {

struct HttpRequest {
  std::string method;
  std::string target;
  std::map<std::string, std::string, std::less<>> headers;  ///< Names are in lower case.
  std::string body;
};

struct HttpResponse {
  int status = 200;
  std::string body{};
  std::map<std::string, std::string> headers = {{"Content-Type", "application/json"}};

  /// {"error": message}
  static HttpResponse error(int status, std::string_view message);
};

class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  /// What it will keep busy; nothing if it is answered so soon that it needs no worker.
  virtual std::optional<std::string> lane_of(const HttpRequest& request) const = 0;
  /// Those are answered even at the limit of connections.
  virtual bool is_health_check(const HttpRequest& request) const = 0;
  /// From any thread. A stop is requested once the client has gone. It throws nothing but std::bad_alloc.
  virtual HttpResponse answer(const HttpRequest& request, const std::stop_token& client_gone) = 0;
  /// For a request that the server refused by itself.
  virtual void count_refusal(int status) = 0;
};

class HttpServer {
 public:
  /// It listens from here on.
  HttpServer(const ServeOptions& options, HttpHandler& handler);
  ~HttpServer();

  /// Such as "http://127.0.0.1:8000".
  std::string url() const;
  /// Serves until stop() or a signal, and then until the requests that had begun are answered.
  void run();
  /// From any thread.
  void stop();
  bool is_running_abandoned_requests();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock
