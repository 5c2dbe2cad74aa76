#include "serve/connection.h"

#include <poll.h>

#include <sstream>

#include "core/fail.h"
#include "core/file.h"

namespace opdock {
namespace {

namespace http = beast::http;
using namespace std::chrono_literals;

constexpr uint32_t kLargestHeader = 16 << 10;
// Larger bodies and replies share a budget. Small ones are outside it, so that large ones cannot crowd them out.
constexpr uint64_t kSmallBody = 1 << 20;
constexpr uint64_t kLargeBodiesAtOnce = 8;
// For a new client to begin its request, and for an answered one to stop sending, and for abandoned work to end.
constexpr auto kGrace = 2s;
constexpr auto kLookAtClient = 50ms;

}  // namespace

// All that a worker touches, so that it need not keep the connection.
struct Connection::Exchange {
  HttpRequest request;
  std::optional<HttpResponse> answer{};  // Empty if there was no memory for one.
  std::atomic<bool> is_done = false;
};

Connection::Connection(Tcp::socket socket, ServerCommons& server)
    : stream_(std::move(socket)),
      server_(server),
      expendable_from_(Clock::now() + kGrace),
      buffer_(size_t{4} * kLargestHeader),
      next_look_(server.loop) {
  if (server_.served.size() >= server_.options.max_connections) make_room();
  is_turned_away_ = server_.served.size() >= server_.options.max_connections;
  if (is_turned_away_) {
    ++server_.being_turned_away;
  } else {
    server_.served.insert(this);
  }
}

Connection::~Connection() {
  release_bookings();
  if (job_) server_.workers.abandon(job_);
  server_.served.erase(this);
  if (is_turned_away_) --server_.being_turned_away;
}

auto Connection::then(void (Connection::*next)(ErrorCode)) {
  return [self = shared_from_this(), next](ErrorCode error, size_t /*bytes*/) { ((*self).*next)(error); };
}

bool Connection::is_idle() {
  ErrorCode ignored;
  return parser_ && !parser_->got_some() && buffer_.size() == 0 && stream_.socket().available(ignored) == 0;
}

void Connection::close_if_idle() {
  if (is_idle()) stream_.close();
}

void Connection::make_room() {
  Connection* oldest = nullptr;
  for (Connection* other : server_.served) {
    if (other->expendable_from_ <= (oldest ? oldest->expendable_from_ : Clock::now()) && other->is_idle())
      oldest = other;
  }
  if (!oldest) return;
  oldest->stream_.close();
  server_.served.erase(oldest);
}

void Connection::read_header() {
  parser_.emplace();
  parser_->header_limit(kLargestHeader);
  parser_->body_limit(server_.options.max_body);
  stream_.expires_after(is_turned_away_ ? kGrace : server_.options.timeout);
  http::async_read_header(stream_, buffer_, *parser_, then(&Connection::check_header));
}

void Connection::refuse_unreadable(ErrorCode error) {
  if (error == http::error::body_limit)
    return refuse(413, "the body is larger than the limit of " + text_of_bytes(server_.options.max_body));
  if (error == http::error::header_limit || error == http::error::buffer_overflow)
    return refuse(431, "the header is larger than the limit of " + text_of_bytes(kLargestHeader));
  const bool is_malformed =
      error.category() == make_error_code(http::error::bad_method).category() && error != http::error::end_of_stream;
  if (is_malformed) refuse(400, "the request is not valid HTTP: " + error.message());
}

void Connection::check_header(ErrorCode error) {
  if (error) return refuse_unreadable(error);
  if (is_turned_away_ && !parser_->is_done()) return turn_away();
  const uint64_t size = parser_->content_length().value_or(0);
  if (size > server_.options.max_body) return refuse_unreadable(http::error::body_limit);
  if (!book_body(size)) return;
  buffer_.reserve(parser_->chunked() ? buffer_.max_size() : std::min<size_t>(size, buffer_.max_size()));
  parser_->eager(true);
  stream_.expires_after(server_.options.timeout);
  if (!beast::iequals(parser_->get()[http::field::expect], "100-continue")) return read_body({});
  constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
  asio::async_write(stream_, asio::buffer(kContinue), then(&Connection::read_body));
}

// Refuses the request if it cannot.
bool Connection::book_body(uint64_t bytes) {
  if (bytes <= std::max(kSmallBody, booked_body_)) return true;
  if ((server_.large_body_bytes - booked_body_ + bytes - 1) / kLargeBodiesAtOnce >= server_.options.max_body) {
    refuse(503, "too many large bodies are arriving at once; try again");
    return false;
  }
  server_.large_body_bytes += bytes - std::exchange(booked_body_, bytes);
  return true;
}

// A chunked body does not say how large it will be, so it is booked as it grows.
void Connection::read_body(ErrorCode error) {
  if (error) return refuse_unreadable(error);
  if (!book_body(parser_->get().body().size())) return;
  if (parser_->is_done()) return dispatch();
  http::async_read_some(stream_, buffer_, *parser_, then(&Connection::read_body));
}

HttpRequest Connection::take_request() {
  http::request<http::string_body> message = parser_->release();
  parser_.reset();
  HttpRequest request{
      std::string(message.method_string()), std::string(message.target()), {}, std::move(message.body())};
  for (const auto& field : message) {
    std::string name(field.name_string());
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    request.headers[name] = std::string(field.value());
  }
  version_ = message.version();
  keeps_alive_ = message.keep_alive() && !is_turned_away_;
  headers_only_ = message.method() == http::verb::head;
  return request;
}

void Connection::dispatch() {
  HttpRequest request = take_request();
  if (is_turned_away_ && !server_.handler.is_health_check(request)) return turn_away();
  std::optional<std::string> lane = server_.handler.lane_of(request);
  if (!lane) return send(server_.handler.answer(request, {}));

  exchange_ = std::make_shared<Exchange>();
  exchange_->request = std::move(request);
  const auto work = [exchange = exchange_, &server = server_, weak = weak_from_this()](const std::stop_token& gone) {
    try {
      exchange->answer = server.handler.answer(std::exchange(exchange->request, {}), gone);
      exchange->is_done = true;
      asio::post(server.loop, [weak] {
        if (const std::shared_ptr<Connection> self = weak.lock()) self->collect_answer();
      });
    } catch (const std::bad_alloc&) {
      exchange->is_done = true;  // The next look finds it.
    }
  };
  job_ = std::make_shared<Workers::Job>(Workers::Job{std::move(*lane), work});
  server_.workers.submit(job_);
  stuck_looks_ = 0;
  next_probe_ = Clock::now();
  await_answer();
}

// This timer alone keeps the connection, whose end abandons the job.
void Connection::await_answer() {
  next_look_.expires_after(kLookAtClient);
  next_look_.async_wait([self = shared_from_this()](ErrorCode cancelled) {
    if (!cancelled) self->look_again();
  });
}

void Connection::look_again() {
  collect_answer();
  if (!exchange_ || client_has_gone()) return;
  stuck_looks_ = server_.workers.is_stuck(job_) ? stuck_looks_ + 1 : 0;
  if (stuck_looks_ * kLookAtClient < kGrace) return await_answer();
  server_.workers.abandon(std::exchange(job_, nullptr));
  exchange_.reset();
  refuse(503, "this model is still running requests whose clients have gone; try again");
}

// A client that has only stopped sending looks like one that has closed, until something is sent to it. So it gets
// the bytes that every reply starts with, ever more slowly, to which a closed socket answers with a reset.
bool Connection::client_has_gone() {
  constexpr std::string_view kOpening = "HTTP/1.";
  pollfd client{stream_.socket().native_handle(), POLLRDHUP, 0};
  if (poll(&client, 1, 0) <= 0) return false;
  if ((client.revents & (POLLERR | POLLHUP)) != 0) return true;
  if (bytes_sent_ahead_ == kOpening.size() || Clock::now() < next_probe_) return false;
  next_probe_ = Clock::now() + 1s * (1 << bytes_sent_ahead_);
  if (::send(client.fd, &kOpening[bytes_sent_ahead_], 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1) ++bytes_sent_ahead_;
  return false;
}

void Connection::collect_answer() {
  if (!exchange_ || !exchange_->is_done) return;
  std::optional<HttpResponse> answer = std::move(std::exchange(exchange_, nullptr)->answer);
  job_.reset();
  next_look_.cancel();
  if (!answer) return refuse(503, "the server is out of memory");
  if (book_reply(answer->body.size())) return send(std::move(*answer));
  refuse(503, "too many large replies are waiting for their clients; try again");
}

// Each worker may have one under way whatever its size, so that no reply is too large ever to be sent.
bool Connection::book_reply(uint64_t bytes) {
  if (bytes <= kSmallBody) return true;
  if (server_.large_replies >= server_.places && server_.large_reply_bytes + bytes > server_.options.max_reply_memory)
    return false;
  ++server_.large_replies;
  server_.large_reply_bytes += booked_reply_ = bytes;
  return true;
}

void Connection::release_bookings() {
  server_.large_body_bytes -= std::exchange(booked_body_, 0);
  if (booked_reply_ > 0) --server_.large_replies;
  server_.large_reply_bytes -= std::exchange(booked_reply_, 0);
}

void Connection::refuse(int status, std::string_view reason) {
  server_.handler.count_refusal(status);
  parser_.reset();
  keeps_alive_ = false;
  send(HttpResponse::error(status, reason));
}

void Connection::turn_away() {
  refuse(503, fmt::format("the server is at its limit of {} open connections", server_.options.max_connections));
}

void Connection::send(HttpResponse answer) {
  server_.large_body_bytes -= std::exchange(booked_body_, 0);
  keeps_alive_ = keeps_alive_ && !server_.stopping;
  http::response<http::empty_body> header;
  header.version(version_);
  header.result(answer.status);
  for (const auto& [name, value] : answer.headers) header.set(name, value);
  header.keep_alive(keeps_alive_);
  header.content_length(answer.body.size());
  header_text_ = (std::ostringstream() << header.base()).str().substr(std::exchange(bytes_sent_ahead_, 0));
  if (!std::exchange(headers_only_, false)) body_ = std::move(answer.body);
  stream_.expires_after(server_.options.timeout);
  // Without a condition of its own, each write would stop at 64 KiB.
  const auto all_at_once = [](ErrorCode error, size_t /*sent*/) -> size_t { return error ? 0 : SIZE_MAX; };
  asio::async_write(stream_, std::array{asio::buffer(header_text_), asio::buffer(body_)}, all_at_once,
                    then(&Connection::go_on));
}

void Connection::go_on(ErrorCode error) {
  if (error) return;
  std::string().swap(body_);
  release_bookings();
  expendable_from_ = Clock::now();
  if (keeps_alive_ && !server_.stopping) return read_header();
  stream_.socket().shutdown(Tcp::socket::shutdown_send, error);
  stream_.expires_after(kGrace);
  linger(error);
}

// Closing with unread bytes would reset the connection, and the client could lose the answer.
void Connection::linger(ErrorCode error) {
  buffer_.clear();
  if (!error) stream_.async_read_some(buffer_.prepare(buffer_.max_size()), then(&Connection::linger));
}

}  // namespace opdock
