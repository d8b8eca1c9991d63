#pragma once

#include <list>

#include "actors/links/handshake.hpp"

namespace troupe {

/// Accepts connections on a node's port, and takes each through its handshake. Once it has been
/// started, only the I/O thread uses it.
class Listener : public std::enable_shared_from_this<Listener> {
 public:
  /// Beyond this, the oldest handshake makes way for the newest.
  static constexpr std::size_t max_handshakes = 256;

  /// `peer` is the other side's address. The connection is null after a failure.
  using Admit =
      std::function<void(const std::string& peer, const Status&, const Hello&, AsyncSocketPtr)>;

  /// Throws Unavailable or ResourceExhausted if it cannot listen.
  Listener(asio::io_context& io, const Address& address, PeerTrust trust);

  std::uint16_t port() const { return port_; }
  void start(Handshake::AcceptPolicy policy, Admit admit);
  /// Stops accepting, and ends the handshakes that are under way.
  void close();

 private:
  void accept_next();
  void send_hello(Tcp::socket socket);

  asio::io_context* io_;
  PeerTrust trust_;
  Tcp::acceptor acceptor_;
  std::uint16_t port_ = 0;
  asio::steady_timer pause_;
  Tcp::endpoint peer_;
  Handshake::AcceptPolicy policy_;
  Admit admit_;
  std::list<std::shared_ptr<Handshake>> handshakes_;
};

}  // namespace troupe
