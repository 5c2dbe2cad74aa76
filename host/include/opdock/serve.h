// Serves pipelines over HTTP, in the KServe v2 inference protocol. Link opdock::serve.
#pragma once

#include <opdock/host.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace opdock {

struct ServeOptions {
  std::string host = "127.0.0.1";
  int port = 8000;  ///< 0 takes any that is free.
  Device device = kCpu;
  int workers = 0;  ///< Requests that run at once. 0: one for each core, and at least 2.
  size_t max_body = size_t{64} << 20;
  size_t max_run_memory = size_t{2} << 30;  ///< For one request's outputs and workspace.
  size_t max_connections = 256;
  std::chrono::seconds timeout{30};  ///< To send a header, to send a body, and to take an answer.
  bool stop_on_signals = false;      ///< SIGTERM and SIGINT.
  /// For all replies over 1 MiB that their clients have yet to take. One for each worker is always allowed.
  size_t max_reply_memory = size_t{512} << 20;
};

class Server {
 public:
  /// Loads the pipelines, and listens. A .safetensors file is a trained model. Each is named by its file's stem. The
  /// host must outlive the server.
  Server(Host& host, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& options = {});
  ~Server();

  /// Such as "http://127.0.0.1:8000".
  std::string url() const;
  /// Serves until it is stopped, and then until the requests that had begun are answered.
  void run();
  /// From any thread.
  void stop();
  /// Whether a kernel is still running for a client that has gone. The destructor waits for it, and run() does not.
  bool is_running_abandoned_requests();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock
