#pragma once

#include <optional>

#include "actors/links/greeting.hpp"
#include "actors/links/tls.hpp"
#include "messages/address.hpp"

namespace troupe {

/// Who may be at the other end of a connection.
struct Trust {
  /// If set, it alone decides. It outlives all handshakes.
  const Tls* tls = nullptr;
  /// Whether a peer on this host may be another user.
  bool admits_other_users = false;
};

/// What comes before a connection is used: TLS if there is any, and the greetings. Nothing that a
/// stranger sends gets further than this, or makes it allocate. Only the I/O thread uses it.
class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  /// Called once. The stream is null after a failure.
  using Done = std::function<void(const Status&, const Greeting& theirs, StreamPtr)>;
  /// Chooses the answer to a greeting of the right version.
  using Doorkeeper = std::function<Greeting::Word(const Greeting&)>;

  Handshake(asio::io_context& io, Trust trust, Done done);

  void dial(const Address& address, const Greeting& greeting);
  void answer(Tcp::socket socket, Doorkeeper doorkeeper);
  /// Ends it, unless it has ended.
  void finish(const Status& status);

 private:
  using Next = std::function<void()>;

  /// A handler that goes on with `next`, or fails.
  Stream::Done then(Next next);
  void start_timer();
  void connect(const Address& address);
  void open_stream(bool is_secure, bool is_server, const Next& next);
  void hear_greeting(Next next);
  void check_answer();
  void give_answer();
  Status check_theirs() const;
  Status check_user() const;

  Trust trust_;
  Done done_;
  Doorkeeper doorkeeper_;
  Tcp::resolver resolver_;
  asio::steady_timer timer_;
  /// Until there is a stream.
  Tcp::socket socket_;
  Tcp::endpoint our_end_;
  Tcp::endpoint their_end_;
  StreamPtr stream_;
  Greeting ours_;
  Greeting theirs_;
};

}  // namespace troupe
