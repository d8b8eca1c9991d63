#pragma once

#include <optional>

#include "actors/links/hello.hpp"
#include "actors/links/tls.hpp"
#include "messages/core/address.hpp"

namespace troupe {

/// Who may be at the other end of a connection.
struct PeerTrust {
  /// If it is set, certificates alone decide. It outlives all handshakes.
  const Tls* tls = nullptr;
  /// Whether a peer on this host may be another user.
  bool admits_other_users = false;
};

/// What comes before a connection is used: TLS if there is any, and the hellos. Nothing that an
/// untrusted peer sends gets further than this, or makes it allocate. Only the I/O thread uses it.
class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  /// Called once. The connection is null after a failure.
  using Done = std::function<void(const Status&, const Hello& theirs, AsyncSocketPtr)>;
  /// Chooses the response to a hello of the right version.
  using AcceptPolicy = std::function<Hello::Kind(const Hello&)>;

  Handshake(asio::io_context& io, PeerTrust trust, Done done);

  void start_as_client(const Address& address, const Hello& hello);
  void start_as_server(Tcp::socket socket, AcceptPolicy policy);
  /// Ends the handshake, unless it has ended.
  void finish(const Status& status);

 private:
  using Next = std::function<void()>;

  /// A handler that goes on with `next`, or fails.
  AsyncSocket::Done then(Next next);
  void start_timer();
  void connect(const Address& address);
  void open_connection(bool is_secure, bool is_server, const Next& next);
  void read_hello(Next next);
  void check_response();
  void send_response();
  Status check_theirs() const;
  Status check_user() const;

  PeerTrust trust_;
  Done done_;
  AcceptPolicy policy_;
  Tcp::resolver resolver_;
  asio::steady_timer timer_;
  /// Holds the socket until there is a `connection_`.
  Tcp::socket socket_;
  Tcp::endpoint our_end_;
  Tcp::endpoint their_end_;
  AsyncSocketPtr connection_;
  Hello ours_;
  Hello theirs_;
};

}  // namespace troupe
