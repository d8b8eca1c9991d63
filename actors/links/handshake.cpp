#include "actors/links/handshake.hpp"

#include <boost/asio/connect.hpp>

#include "actors/links/peer_user.hpp"
#include "messages/fail.hpp"
#include "messages/process_limits.hpp"

namespace troupe {
namespace {

using Word = Greeting::Word;

Status meaning_of(Word answer) {
  switch (answer) {
    case Word::welcome: return {};
    case Word::needs_tls: return {Code::unauthenticated, "the node admits only peers with TLS"};
    case Word::is_full: return {Code::resource_exhausted, "the node has too many connections"};
    case Word::is_another_user:
      return {Code::permission_denied,
              "it admits only its own user; for others, start it with --tls or --insecure"};
    case Word::cannot_tell_user:
      return {Code::permission_denied,
              "it cannot tell whose connection this is; start it with --tls or --insecure"};
    case Word::lacks_descriptors:
      return {Code::resource_exhausted, "the node is out of file descriptors"};
    default: return {Code::unavailable, "the answer is not one of Troupe's"};
  }
}

}  // namespace

Handshake::Handshake(asio::io_context& io, Trust trust, Done done)
    : trust_(trust), done_(std::move(done)), resolver_(io), timer_(io), socket_(io) {}

Stream::Done Handshake::then(Next next) {
  return [self = shared_from_this(), next = std::move(next)](const Status& status) {
    if (!self->done_) return;
    if (const Status ended = status.ok() ? attempt(next) : status; !ended.ok()) self->finish(ended);
  };
}

void Handshake::start_timer() {
  timer_.expires_after(Greeting::time_limit);
  timer_.async_wait([self = shared_from_this()](const IoError&) {
    self->finish({Code::deadline_exceeded,
                  fmt::format("it did not answer within {} s", Greeting::time_limit.count())});
  });
}

void Handshake::dial(const Address& address, const Greeting& greeting) {
  ours_ = greeting;
  then([this, address] { connect(address); })({});
}

void Handshake::connect(const Address& address) {
  // For the connection, and for what a link or a client opens next.
  constexpr int descriptors = 6;
  require_descriptors(descriptors);
  start_timer();
  const Next greet = [this] {
    stream_->write({asio::buffer(&ours_, sizeof ours_)},
                   then([this] { hear_greeting([this] { check_answer(); }); }));
  };
  const Stream::Done connected =
      then([this, greet] { open_stream(trust_.tls != nullptr, false, greet); });
  const auto connect_to = [this, connected](const auto& endpoints) {
    asio::async_connect(socket_, endpoints, [connected](const IoError& failure, const auto&) {
      connected(to_status(failure));
    });
  };
  // The resolver has a thread of its own, which a numeric address can do without.
  IoError is_name;
  const asio::ip::address numeric = asio::ip::make_address(address.host, is_name);
  if (!is_name) return connect_to(std::vector{Tcp::endpoint(numeric, address.port)});
  require_threads(1);
  resolver_.async_resolve(
      address.host, std::to_string(address.port), Tcp::resolver::numeric_service,
      [this, connected, connect_to](const IoError& error, const auto& endpoints) {
        if (error || !done_) return connected(to_status(error));
        connect_to(endpoints);
      });
}

void Handshake::answer(Tcp::socket socket, Doorkeeper doorkeeper) {
  socket_ = std::move(socket);
  doorkeeper_ = std::move(doorkeeper);
  start_timer();
  // A plain greeting is heard out even by a node with TLS, so that it can be told what it lacks.
  const Stream::Done peeked = then([this] {
    const bool is_secure = trust_.tls != nullptr && theirs_.magic[0] != Greeting::expected_magic[0];
    if (trust_.tls != nullptr && !is_secure) ours_.word = Word::needs_tls;
    open_stream(is_secure, true, [this] { hear_greeting([this] { give_answer(); }); });
  });
  socket_.async_receive(asio::buffer(theirs_.magic.data(), 1), Tcp::socket::message_peek,
                        [peeked](const IoError& error, std::size_t) { peeked(to_status(error)); });
}

void Handshake::open_stream(bool is_secure, bool is_server, const Next& next) {
  IoError error;
  if (socket_.set_option(Tcp::no_delay(true), error)) return finish(to_status(error));
  our_end_ = socket_.local_endpoint(error);
  if (!error) their_end_ = socket_.remote_endpoint(error);
  if (error) return finish(to_status(error));
  if (is_secure) {
    stream_ = trust_.tls->secure(std::move(socket_), is_server, then(next));
  } else {
    stream_ = plain_stream(std::move(socket_));
    next();
  }
}

void Handshake::hear_greeting(Next next) {
  stream_->read({asio::buffer(&theirs_, sizeof theirs_)}, then(std::move(next)));
}

Status Handshake::check_theirs() const {
  if (theirs_.magic != Greeting::expected_magic) {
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

void Handshake::check_answer() {
  Status status = check_theirs();
  if (status.ok()) status = meaning_of(theirs_.word);
  // Dialling a local address gives both ends that address, unless it is a loopback one.
  const bool is_local =
      their_end_.address().is_loopback() || their_end_.address() == our_end_.address();
  finish(status.ok() && is_local ? check_user() : status);
}

void Handshake::give_answer() {
  Status status = check_theirs();
  if (theirs_.magic != Greeting::expected_magic) return finish(status);
  if (status.ok() && ours_.word == Word::welcome) ours_.word = doorkeeper_(theirs_);
  if (status.ok() && ours_.word == Word::welcome) {
    status = check_user();
    if (!status.ok()) {
      ours_.word =
          status.code == Code::permission_denied ? Word::is_another_user : Word::cannot_tell_user;
    }
  }
  stream_->write({asio::buffer(&ours_, sizeof ours_)},
                 then([this, status] { finish(status.ok() ? meaning_of(ours_.word) : status); }));
}

void Handshake::finish(const Status& status) {
  if (!done_) return;
  timer_.cancel();
  resolver_.cancel();
  IoError ignored;
  std::ignore = socket_.close(ignored);
  if (!status.ok() && stream_) stream_->close();
  std::exchange(done_, {})(status, theirs_, status.ok() ? stream_ : nullptr);
}

}  // namespace troupe
