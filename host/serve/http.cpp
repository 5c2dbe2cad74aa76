#include "serve/http.h"

#include <boost/asio/signal_set.hpp>

#include "core/json.h"
#include "serve/connection.h"

namespace opdock {

class HttpServer::State {
 public:
  State(const ServeOptions& options, HttpHandler& handler)
      : commons_{options, handler,
                 static_cast<size_t>(options.workers > 0 ? options.workers : std::max(available_cores(), 2))} {
    try {
      const Tcp::endpoint endpoint = *Tcp::resolver(commons_.loop)
                                          .resolve(options.host, std::to_string(options.port), Tcp::resolver::passive)
                                          .begin();
      acceptor_ = Tcp::acceptor(commons_.loop, endpoint);
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on {} port {}: {}", options.host, options.port, error.code().message());
    }
    const Tcp::endpoint bound = acceptor_.local_endpoint();
    const std::string address = bound.address().to_string();
    url_ = fmt::format("http://{}:{}", bound.address().is_v6() ? "[" + address + "]" : address, bound.port());
    if (!options.stop_on_signals) return;
    signals_.add(SIGTERM);
    signals_.add(SIGINT);
  }

  const std::string& url() const { return url_; }

  void run() {
    signals_.async_wait([this](ErrorCode /*error*/, int /*signal*/) { wind_down(); });
    accept();
    for (bool finished = false; !finished;) {
      try {
        commons_.loop.run();
        finished = true;
      } catch (const std::bad_alloc&) {
        // The connection that asked for the memory is gone with the exception, and the others go on.
      }
    }
  }

  void stop() {
    asio::post(commons_.loop, [this] { wind_down(); });
  }

  bool is_running_abandoned_requests() { return commons_.workers.is_running_abandoned_jobs(); }

 private:
  void accept() {
    acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (commons_.stopping) return;
      if (error) {
        // Out of descriptors, most likely. Trying again at once would spin.
        pause_.expires_after(std::chrono::milliseconds(50));
        return pause_.async_wait([this](ErrorCode /*error*/) { accept(); });
      }
      accept();
      socket.set_option(Tcp::no_delay(true), error);
      if (commons_.being_turned_away < commons_.options.max_connections)
        std::make_shared<Connection>(std::move(socket), commons_)->read_header();
    });
  }

  void wind_down() {
    commons_.stopping = true;
    ErrorCode ignored;
    acceptor_.close(ignored);
    signals_.cancel(ignored);
    signals_.clear(ignored);  // A second signal ends the process at once.
    for (Connection* connection : commons_.served) connection->close_if_idle();
  }

  ServerCommons commons_;
  Tcp::acceptor acceptor_{commons_.loop};
  asio::signal_set signals_{commons_.loop};
  asio::steady_timer pause_{commons_.loop};
  std::string url_;
};

HttpResponse HttpResponse::error(int status, std::string_view message) {
  return {status, fmt::format(R"({{"error": {}}})", json_string(message))};
}

HttpServer::HttpServer(const ServeOptions& options, HttpHandler& handler)
    : state_(std::make_unique<State>(options, handler)) {}
HttpServer::~HttpServer() = default;
std::string HttpServer::url() const { return state_->url(); }
void HttpServer::run() { state_->run(); }
void HttpServer::stop() { state_->stop(); }
bool HttpServer::is_running_abandoned_requests() { return state_->is_running_abandoned_requests(); }

}  // namespace opdock
