#include "actors/links/handshake.hpp"

#include <boost/asio/connect.hpp>

#include "actors/links/peer_user.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/process_limits.hpp"

namespace troupe {
namespace {

using Kind = Hello::Kind;

Status status_of_response(Kind response) {
  switch (response) {
    case Kind::accepted: return {};
    case Kind::needs_tls: return {Code::unauthenticated, "the node admits only peers with TLS"};
    case Kind::is_full: return {Code::resource_exhausted, "the node has too many connections"};
    case Kind::is_another_user:
      return {Code::permission_denied,
              "it admits only its own user; for others, start it with --tls or --insecure"};
    case Kind::cannot_tell_user:
      return {Code::permission_denied,
              "it cannot tell whose connection this is; start it with --tls or --insecure"};
    case Kind::lacks_descriptors:
      return {Code::resource_exhausted, "the node is out of file descriptors"};
    default: return {Code::unavailable, "the answer is not one of Troupe's"};
  }
}

}  // namespace

Handshake::Handshake(asio::io_context& io, PeerTrust trust, Done done)
    : trust_(trust), done_(std::move(done)), resolver_(io), timer_(io), socket_(io) {}

AsyncSocket::Done Handshake::then(Next next) {
  return [self = shared_from_this(), next = std::move(next)](const Status& status) {
    if (!self->done_) return;
    if (const Status ended = status.ok() ? catch_status(next) : status; !ended.ok())
      self->finish(ended);
  };
}

void Handshake::start_timer() {
  timer_.expires_after(Hello::time_limit);
  timer_.async_wait([self = shared_from_this()](const IoError&) {
    self->finish({Code::deadline_exceeded,
                  fmt::format("it did not answer within {} s", Hello::time_limit.count())});
  });
}

void Handshake::start_as_client(const Address& address, const Hello& hello) {
  ours_ = hello;
  then([this, address] { connect(address); })({});
}

void Handshake::connect(const Address& address) {
  // Descriptors for the connection, and for what a link or a client opens next.
  constexpr int descriptors = 6;
  require_descriptors(descriptors);
  start_timer();
  const Next send_hello = [this] {
    connection_->write({asio::buffer(&ours_, sizeof ours_)},
                       then([this] { read_hello([this] { check_response(); }); }));
  };
  const AsyncSocket::Done connected =
      then([this, send_hello] { open_connection(trust_.tls != nullptr, false, send_hello); });
  const auto connect_to = [this, connected](const auto& endpoints) {
    asio::async_connect(socket_, endpoints, [connected](const IoError& failure, const auto&) {
      connected(to_status(failure));
    });
  };
  // The resolver has a thread of its own, which a numeric address can do without.
  IoError parse_error;
  const asio::ip::address numeric = asio::ip::make_address(address.host, parse_error);
  if (!parse_error) return connect_to(std::vector{Tcp::endpoint(numeric, address.port)});
  require_threads(1);
  resolver_.async_resolve(
      address.host, std::to_string(address.port), Tcp::resolver::numeric_service,
      [this, connected, connect_to](const IoError& error, const auto& endpoints) {
        if (error || !done_) return connected(to_status(error));
        connect_to(endpoints);
      });
}

void Handshake::start_as_server(Tcp::socket socket, AcceptPolicy policy) {
  socket_ = std::move(socket);
  policy_ = std::move(policy);
  start_timer();
  // Even a node with TLS reads a plaintext hello, so that it can tell the client that TLS is
  // needed.
  const AsyncSocket::Done peeked = then([this] {
    const bool is_secure = trust_.tls != nullptr && theirs_.magic[0] != Hello::expected_magic[0];
    if (trust_.tls != nullptr && !is_secure) ours_.kind = Kind::needs_tls;
    open_connection(is_secure, true, [this] { read_hello([this] { send_response(); }); });
  });
  socket_.async_receive(asio::buffer(theirs_.magic.data(), 1), Tcp::socket::message_peek,
                        [peeked](const IoError& error, std::size_t) { peeked(to_status(error)); });
}

void Handshake::open_connection(bool is_secure, bool is_server, const Next& next) {
  IoError error;
  if (socket_.set_option(Tcp::no_delay(true), error)) return finish(to_status(error));
  our_end_ = socket_.local_endpoint(error);
  if (!error) their_end_ = socket_.remote_endpoint(error);
  if (error) return finish(to_status(error));
  if (is_secure) {
    connection_ = trust_.tls->secure(std::move(socket_), is_server, then(next));
  } else {
    connection_ = plain_socket(std::move(socket_));
    next();
  }
}

void Handshake::read_hello(Next next) {
  connection_->read({asio::buffer(&theirs_, sizeof theirs_)}, then(std::move(next)));
}

Status Handshake::check_theirs() const {
  if (theirs_.magic != Hello::expected_magic) {
    return {Code::unavailable, "it does not speak Troupe's protocol"};
  }
  if (theirs_.version == protocol_version) return {};
  return {Code::failed_precondition,
          fmt::format("it speaks protocol {}, not {}", theirs_.version, protocol_version)};
}

Status Handshake::check_user() const {
  if (trust_.tls != nullptr || trust_.admits_other_users) return {};
  return check_peer_user(our_end_, their_end_);
}

void Handshake::check_response() {
  Status status = check_theirs();
  if (status.ok()) status = status_of_response(theirs_.kind);
  // Connecting to a local address gives both ends that address, unless it is a loopback one.
  const bool is_local =
      their_end_.address().is_loopback() || their_end_.address() == our_end_.address();
  finish(status.ok() && is_local ? check_user() : status);
}

void Handshake::send_response() {
  Status status = check_theirs();
  if (theirs_.magic != Hello::expected_magic) return finish(status);
  if (status.ok() && ours_.kind == Kind::accepted) ours_.kind = policy_(theirs_);
  if (status.ok() && ours_.kind == Kind::accepted) {
    status = check_user();
    if (!status.ok()) {
      ours_.kind =
          status.code == Code::permission_denied ? Kind::is_another_user : Kind::cannot_tell_user;
    }
  }
  connection_->write({asio::buffer(&ours_, sizeof ours_)}, then([this, status] {
                       finish(status.ok() ? status_of_response(ours_.kind) : status);
                     }));
}

void Handshake::finish(const Status& status) {
  if (!done_) return;
  timer_.cancel();
  resolver_.cancel();
  IoError ignored;
  std::ignore = socket_.close(ignored);
  if (!status.ok() && connection_) connection_->close();
  std::exchange(done_, {})(status, theirs_, status.ok() ? connection_ : nullptr);
}

}  // namespace troupe
