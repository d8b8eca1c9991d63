#include "actors/links/handshake.hpp"

#include <boost/asio/connect.hpp>

#include "messages/fail.hpp"

namespace troupe {
namespace {

using Word = Greeting::Word;

Status meaning_of(Word answer) {
  switch (answer) {
    case Word::welcome: return {};
    case Word::needs_tls: return {Code::unauthenticated, "the node admits only peers with TLS"};
    case Word::is_full: return {Code::resource_exhausted, "the node has too many connections"};
    default: return {Code::unavailable, "the answer is not one of Troupe's"};
  }
}

}  // namespace

Handshake::Handshake(asio::io_context& io, const Tls* tls, Done done)
    : tls_(tls), done_(std::move(done)), resolver_(io), timer_(io), socket_(io) {}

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
  start_timer();
  const Next greet = [this] {
    stream_->write({asio::buffer(&ours_, sizeof ours_)},
                   then([this] { hear_greeting([this] { check_answer(); }); }));
  };
  const Stream::Done connected =
      then([this, greet] { open_stream(tls_ != nullptr, false, greet); });
  resolver_.async_resolve(
      address.host, std::to_string(address.port), Tcp::resolver::numeric_service,
      [this, connected](const IoError& error, const Tcp::resolver::results_type& endpoints) {
        if (error || !done_) return connected(to_status(error));
        asio::async_connect(socket_, endpoints, [connected](const IoError& failure, const auto&) {
          connected(to_status(failure));
        });
      });
}

void Handshake::answer(Tcp::socket socket, Doorkeeper doorkeeper) {
  socket_ = std::move(socket);
  doorkeeper_ = std::move(doorkeeper);
  start_timer();
  // A plain greeting is heard out even by a node with TLS, so that it can be told what it lacks.
  const Stream::Done peeked = then([this] {
    const bool is_secure = tls_ != nullptr && theirs_.magic[0] != Greeting::expected_magic[0];
    if (tls_ != nullptr && !is_secure) ours_.word = Word::needs_tls;
    open_stream(is_secure, true, [this] { hear_greeting([this] { give_answer(); }); });
  });
  socket_.async_receive(asio::buffer(theirs_.magic.data(), 1), Tcp::socket::message_peek,
                        [peeked](const IoError& error, std::size_t) { peeked(to_status(error)); });
}

void Handshake::open_stream(bool is_secure, bool is_server, const Next& next) {
  IoError error;
  if (socket_.set_option(Tcp::no_delay(true), error)) return finish(to_status(error));
  if (is_secure) {
    stream_ = tls_->secure(std::move(socket_), is_server, then(next));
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

void Handshake::check_answer() {
  const Status status = check_theirs();
  finish(status.ok() ? meaning_of(theirs_.word) : status);
}

void Handshake::give_answer() {
  const Status status = check_theirs();
  if (theirs_.magic != Greeting::expected_magic) return finish(status);
  if (status.ok() && ours_.word == Word::welcome) ours_.word = doorkeeper_(theirs_);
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
