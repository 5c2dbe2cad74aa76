// One thread does all reading and writing, without ever blocking, so a slow client costs only its connection.
#include "serve/http.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <set>
#include <thread>

#include "core/file.h"
#include "core/json.h"
#include "core/thread_pool.h"

namespace opdock {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = beast::error_code;

constexpr uint32_t kLargestHeader = 16 << 10;
// Larger bodies share a budget. Small ones are outside it, so that large ones cannot crowd them out.
constexpr uint64_t kSmallBody = 1 << 20;
constexpr uint64_t kLargeBodiesAtOnce = 8;
constexpr std::chrono::seconds kLingering(2);

// asio::thread_pool hangs if one of its threads cannot start.
class Workers {
 public:
  explicit Workers(size_t count) try {
    while (threads_.size() < count) {
      threads_.emplace_back([this](const std::stop_token& token) {
        const std::stop_callback stopping(token, [this] { queue_.stop(); });
        const auto waiting = asio::make_work_guard(queue_);
        queue_.run();
      });
    }
  } catch (const std::system_error& error) {
    fail("cannot start {} workers: {}", count, error.what());
  }

  asio::io_context& queue() { return queue_; }

 private:
  asio::io_context queue_;
  std::vector<std::jthread> threads_;
};

class Connection;

struct Shared {
  ServeOptions options;
  HttpHandler& handler;
  std::set<Connection*> served{};
  size_t being_turned_away = 0;
  uint64_t large_body_bytes = 0;
  bool stopping = false;
  asio::io_context loop{1};
  Workers workers{static_cast<size_t>(options.workers > 0 ? options.workers : std::max(available_cores(), 2))};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, Shared& shared) : stream_(std::move(socket)), shared_(shared) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    shared_.large_body_bytes -= budgeted_;
    if (shared_.served.erase(this) == 0) --shared_.being_turned_away;
  }

  void start() {
    if (shared_.served.size() < shared_.options.max_connections) {
      shared_.served.insert(this);
      return read_header();
    }
    ++shared_.being_turned_away;
    refuse(503, fmt::format("the server is at its limit of {} open connections", shared_.options.max_connections));
  }

  void close_if_idle() {
    ErrorCode ignored;
    if (parser_ && !parser_->got_some() && stream_.socket().available(ignored) == 0) stream_.close();
  }

 private:
  auto then(void (Connection::*next)(ErrorCode)) {
    return [self = shared_from_this(), next](ErrorCode error, size_t /*bytes*/) { ((*self).*next)(error); };
  }

  void read_header() {
    parser_.emplace();
    parser_->header_limit(kLargestHeader);
    parser_->body_limit(shared_.options.max_body);
    stream_.expires_after(shared_.options.timeout);
    http::async_read_header(stream_, buffer_, *parser_, then(&Connection::check_header));
  }

  void refuse_unreadable(ErrorCode error) {
    if (error == http::error::body_limit)
      return refuse(413, "the body is larger than the limit of " + text_of_bytes(shared_.options.max_body));
    if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      return refuse(431, "the header is larger than the limit of " + text_of_bytes(kLargestHeader));
    }
    const bool is_malformed =
        error.category() == make_error_code(http::error::bad_method).category() && error != http::error::end_of_stream;
    if (is_malformed) refuse(400, "the request is not valid HTTP: " + error.message());
  }

  void check_header(ErrorCode error) {
    if (error) return refuse_unreadable(error);
    const uint64_t largest = shared_.options.max_body;
    const uint64_t size = parser_->chunked() ? largest : parser_->content_length().value_or(0);
    if (size > largest) return refuse_unreadable(http::error::body_limit);
    if (size > kSmallBody) {
      if (shared_.large_body_bytes + size > kLargeBodiesAtOnce * largest)
        return refuse(503, "too many large bodies are arriving at once; try again");
      shared_.large_body_bytes += budgeted_ = size;
    }
    buffer_.reserve(std::min<size_t>(size, buffer_.max_size()));
    stream_.expires_after(shared_.options.timeout);
    if (!beast::iequals(parser_->get()[http::field::expect], "100-continue")) return read_body({});
    constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    asio::async_write(stream_, asio::buffer(kContinue), then(&Connection::read_body));
  }

  void read_body(ErrorCode error) {
    if (!error) http::async_read(stream_, buffer_, *parser_, then(&Connection::dispatch));
  }

  void dispatch(ErrorCode error) {
    if (error) return refuse_unreadable(error);
    http::request<http::string_body> message = parser_->release();
    parser_.reset();
    HttpRequest request{
        std::string(message.method_string()), std::string(message.target()), {}, std::move(message.body())};
    for (const auto& field : message) {
      std::string name(field.name_string());
      std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
      request.headers[name] = std::string(field.value());
    }
    response_ = {};
    response_.version(message.version());
    response_.keep_alive(message.keep_alive());
    headers_only_ = message.method() == http::verb::head;
    if (shared_.handler.is_quick(request)) return send(shared_.handler.answer(request));

    // The connection goes back with the answer, so that only the loop's thread ever destroys it.
    asio::post(shared_.workers.queue(), [self = shared_from_this(), request = std::move(request),
                                         running = asio::make_work_guard(shared_.loop)]() mutable {
      HttpResponse answer = self->shared_.handler.answer(request);
      asio::post(running.get_executor(),
                 [self = std::move(self), answer = std::move(answer)]() mutable { self->send(std::move(answer)); });
    });
  }

  void refuse(int status, std::string_view reason) {
    shared_.handler.count_refusal(status);
    parser_.reset();
    response_ = {};
    response_.keep_alive(false);
    send(HttpResponse::error(status, reason));
  }

  void send(HttpResponse answer) {
    shared_.large_body_bytes -= std::exchange(budgeted_, 0);
    response_.result(answer.status);
    for (const auto& [name, value] : answer.headers) response_.set(name, value);
    if (shared_.stopping) response_.keep_alive(false);
    response_.content_length(answer.body.size());
    if (!std::exchange(headers_only_, false)) response_.body() = std::move(answer.body);
    stream_.expires_after(shared_.options.timeout);
    http::async_write(stream_, response_, then(&Connection::go_on));
  }

  void go_on(ErrorCode error) {
    if (error) return;
    response_.body() = std::string();
    if (response_.keep_alive() && !shared_.stopping) return read_header();
    stream_.socket().shutdown(Tcp::socket::shutdown_send, error);
    stream_.expires_after(kLingering);
    linger(error);
  }

  // Closing with unread bytes would reset the connection, and the client could lose the answer.
  void linger(ErrorCode error) {
    buffer_.clear();
    if (!error) stream_.async_read_some(buffer_.prepare(buffer_.max_size()), then(&Connection::linger));
  }

  beast::tcp_stream stream_;
  Shared& shared_;
  beast::flat_buffer buffer_{4 * kLargestHeader};
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
  bool headers_only_ = false;
  uint64_t budgeted_ = 0;
};

}  // namespace

class HttpServer::State {
 public:
  State(const ServeOptions& options, HttpHandler& handler) : shared_{options, handler} {
    try {
      const Tcp::endpoint endpoint = *Tcp::resolver(shared_.loop)
                                          .resolve(options.host, std::to_string(options.port), Tcp::resolver::passive)
                                          .begin();
      acceptor_ = Tcp::acceptor(shared_.loop, endpoint);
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
        shared_.loop.run();
        finished = true;
      } catch (const std::bad_alloc&) {
        // The connection that asked for the memory is gone with the exception, and the others go on.
      }
    }
  }

  void stop() {
    asio::post(shared_.loop, [this] { wind_down(); });
  }

 private:
  void accept() {
    acceptor_.async_accept([this](ErrorCode error, Tcp::socket socket) {
      if (shared_.stopping) return;
      if (error) {
        // Out of descriptors, most likely. Trying again at once would spin.
        pause_.expires_after(std::chrono::milliseconds(50));
        return pause_.async_wait([this](ErrorCode /*error*/) { accept(); });
      }
      accept();
      socket.set_option(Tcp::no_delay(true), error);
      if (shared_.being_turned_away < shared_.options.max_connections)
        std::make_shared<Connection>(std::move(socket), shared_)->start();
    });
  }

  void wind_down() {
    shared_.stopping = true;
    ErrorCode ignored;
    acceptor_.close(ignored);
    signals_.cancel(ignored);
    signals_.clear(ignored);  // A second signal ends the process at once.
    for (Connection* connection : shared_.served) connection->close_if_idle();
  }

  Shared shared_;
  Tcp::acceptor acceptor_{shared_.loop};
  asio::signal_set signals_{shared_.loop};
  asio::steady_timer pause_{shared_.loop};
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

}  // namespace opdock
