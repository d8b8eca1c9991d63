#include "commands/http_server.hpp"

#include <fmt/core.h>

// Debian 12's Asio uses std::exchange without including it.
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <charconv>
#include <deque>
#include <thread>
#include <troupe/status.hpp>

#include "support/address.hpp"

namespace troupe::cli {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using IoError = boost::system::error_code;

class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  static constexpr std::chrono::seconds time_limit{3};

  HttpConnection(Tcp::socket socket, const HttpServer::Handler& handler)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor(), time_limit),
        handler_(&handler) {}

  void start() {
    timer_.async_wait([weak = weak_from_this()](const IoError&) {
      if (const auto self = weak.lock()) self->close();
    });
    http::async_read_header(socket_, buffer_, request_,
                            [self = shared_from_this()](const IoError& error, std::size_t) {
                              if (!error) self->answer();
                            });
  }

  void close() {
    IoError ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  HttpServer::Page page() const {
    const http::verb method = request_.get().method();
    if (method != http::verb::get && method != http::verb::head) {
      return {405, "only GET and HEAD are served\n"};
    }
    const std::string_view target(request_.get().target().data(), request_.get().target().size());
    try {
      return (*handler_)(target.substr(0, target.find('?')));
    } catch (const std::exception& error) {
      return {503, std::string(error.what()) + "\n"};
    }
  }

  void answer() {
    auto [status, body] = page();
    response_.result(status);
    response_.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response_.keep_alive(false);
    response_.content_length(body.size());
    if (request_.get().method() != http::verb::head) response_.body() = std::move(body);
    http::async_write(socket_, response_,
                      [self = shared_from_this()](const IoError&, std::size_t) {});
  }

  Tcp::socket socket_;
  asio::steady_timer timer_;
  const HttpServer::Handler* handler_;
  boost::beast::flat_buffer buffer_;
  http::request_parser<http::empty_body> request_;
  http::response<http::string_body> response_;
};

Tcp::endpoint endpoint_at(const std::string& address, asio::io_context& io) {
  std::string host = host_of(address);
  const std::string_view digits = std::string_view(address).substr(address.rfind(':') + 1);
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || host == address || error != std::errc() || end != digits.end() ||
      (!is_bracketed && host.find(':') != std::string::npos)) {
    throw Error(Code::invalid_argument, fmt::format("'{}' is not HOST:PORT", address));
  }
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const auto found = Tcp::resolver(io).resolve(host, "", Tcp::resolver::flags());
  // IPv4 if the name has both, as for --listen.
  const auto chosen = std::find_if(found.begin(), found.end(), [](const auto& each) {
    return each.endpoint().address().is_v4();
  });
  return {(chosen != found.end() ? chosen : found.begin())->endpoint().address(), port};
}

}  // namespace

class HttpServer::Parts {
 public:
  /// Beyond this, the oldest makes way for the newest.
  static constexpr std::size_t max_connections = 64;

  Parts(const std::string& address, Handler handler)
      : handler_(std::move(handler)),
        acceptor_(io_, endpoint_at(address, io_)),
        address_(fmt::format("{}:{}", host_of(address), acceptor_.local_endpoint().port())) {
    accept_next();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      const std::stop_callback on_stop(stop, [this] { io_.stop(); });
      io_.run();
    });
  }

  const std::string& address() const { return address_; }

 private:
  void accept_next() {
    acceptor_.async_accept([this](const IoError& error, Tcp::socket socket) {
      if (!error) serve(std::move(socket));
      // Without descriptors, retrying at once would spin.
      pause_.expires_after(std::chrono::milliseconds(error ? 100 : 0));
      pause_.async_wait([this](const IoError&) { accept_next(); });
    });
  }

  void serve(Tcp::socket socket) {
    std::erase_if(connections_, [](const auto& each) { return each.expired(); });
    if (connections_.size() == max_connections) {
      connections_.front().lock()->close();
      connections_.pop_front();
    }
    const auto connection = std::make_shared<HttpConnection>(std::move(socket), handler_);
    connections_.push_back(connection);
    connection->start();
  }

  Handler handler_;
  asio::io_context io_;
  Tcp::acceptor acceptor_;
  asio::steady_timer pause_{io_};
  std::string address_;
  std::deque<std::weak_ptr<HttpConnection>> connections_;
  std::jthread thread_;
};

HttpServer::HttpServer(const std::string& address, Handler handler) {
  try {
    parts_ = std::make_unique<Parts>(address, std::move(handler));
  } catch (const boost::system::system_error& error) {
    throw Error(
        error.code() == asio::error::no_descriptors ? Code::resource_exhausted : Code::unavailable,
        fmt::format("cannot listen on {}: {}", address, error.code().message()));
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::address() const {
  return parts_->address();
}

}  // namespace troupe::cli
