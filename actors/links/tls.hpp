#pragma once

#include <filesystem>

#include "actors/links/async_socket.hpp"

namespace boost::asio::ssl {
class context;
}  // namespace boost::asio::ssl

namespace troupe {

/// Mutual TLS 1.3: each side must show a certificate from the cluster's own CA.
class Tls {
 public:
  /// `credentials` is a PEM file with this member's key, its certificate, and then the CA's. Throws
  /// unless a peer would accept them from a client, and from a server if it `listens`.
  Tls(const std::filesystem::path& credentials, bool listens);

  /// Starts the TLS handshake. The socket can be used once that is `done`, and closed at any time.
  AsyncSocketPtr secure(Tcp::socket socket, bool is_server, AsyncSocket::Done done) const;

 private:
  std::shared_ptr<asio::ssl::context> context_;
};

}  // namespace troupe
