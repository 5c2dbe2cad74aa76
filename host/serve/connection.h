// One client's connection. The loop's thread does all reading and writing, and never blocks, so a slow client costs
// only its connection.
#pragma once

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <set>

#include "serve/http.h"
#include "serve/workers.h"

namespace opdock {

namespace asio = boost::asio;
namespace beast = boost::beast;
using Tcp = asio::ip::tcp;
using ErrorCode = beast::error_code;

class Connection;

/// What the connections of one server share. Only the loop's thread touches it, but for `loop` and `workers`.
struct ServerCommons {
  ServeOptions options;
  HttpHandler& handler;
  size_t places;
  std::set<Connection*> served{};
  size_t being_turned_away = 0;
  uint64_t large_body_bytes = 0;
  uint64_t large_reply_bytes = 0;
  size_t large_replies = 0;
  bool stopping = false;
  asio::io_context loop{1};
  Workers workers{places};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  /// At the limit of connections, it takes the place of an idle one, or else answers nothing but a health check.
  Connection(Tcp::socket socket, ServerCommons& server);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void read_header();
  void close_if_idle();

 private:
  struct Exchange;

  auto then(void (Connection::*next)(ErrorCode));
  bool is_idle();
  void make_room();

  void refuse_unreadable(ErrorCode error);
  void check_header(ErrorCode error);
  bool book_body(uint64_t bytes);
  void read_body(ErrorCode error);
  HttpRequest take_request();
  void dispatch();

  void await_answer();
  void look_again();
  bool client_has_gone();
  void collect_answer();

  bool book_reply(uint64_t bytes);
  void release_bookings();
  void refuse(int status, std::string_view reason);
  void turn_away();
  void send(HttpResponse answer);
  void go_on(ErrorCode error);
  void linger(ErrorCode error);

  beast::tcp_stream stream_;
  ServerCommons& server_;
  bool is_turned_away_ = false;
  Clock::time_point expendable_from_;  // If it is still idle then.

  beast::flat_buffer buffer_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  uint64_t booked_body_ = 0;

  std::shared_ptr<Exchange> exchange_;
  std::shared_ptr<Workers::Job> job_;
  asio::steady_timer next_look_;
  Clock::time_point next_probe_;
  int stuck_looks_ = 0;

  unsigned version_ = 11;  // Of HTTP.
  bool keeps_alive_ = false;
  bool headers_only_ = false;
  size_t bytes_sent_ahead_ = 0;  // Of the reply.
  std::string header_text_;
  std::string body_;
  uint64_t booked_reply_ = 0;
};

}  // namespace opdock
