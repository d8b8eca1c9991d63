#include "actors/links/listener.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

Listener::Listener(asio::io_context& io, const Address& address, PeerTrust trust)
    : io_(&io), trust_(trust), acceptor_(io), pause_(io) {
  try {
    acceptor_ = Tcp::acceptor(io, {asio::ip::make_address(address.host), address.port});
  } catch (const boost::system::system_error& error) {
    const Status cause = to_status(error.code());
    fail(cause.code, "cannot listen on {}: {}", to_string(address), cause.message);
  }
  port_ = acceptor_.local_endpoint().port();
}

void Listener::start(Handshake::AcceptPolicy policy, Admit admit) {
  policy_ = std::move(policy);
  admit_ = std::move(admit);
  asio::post(*io_, [self = shared_from_this()] { self->accept_next(); });
}

void Listener::close() {
  IoError ignored;
  std::ignore = acceptor_.close(ignored);
  while (!handshakes_.empty()) {
    std::shared_ptr(handshakes_.front())->finish({Code::unavailable, "the port was closed"});
  }
}

void Listener::accept_next() {
  acceptor_.async_accept(
      peer_, [this, self = shared_from_this()](const IoError& error, Tcp::socket socket) {
        if (!acceptor_.is_open()) return;
        if (!error) {
          send_hello(std::move(socket));
          return accept_next();
        }
        // Out of descriptors, most likely. Retrying at once would spin.
        pause_.expires_after(std::chrono::milliseconds(100));
        pause_.async_wait([self](const IoError&) { self->accept_next(); });
      });
}

void Listener::send_hello(Tcp::socket socket) {
  if (handshakes_.size() == max_handshakes) {
    std::shared_ptr(handshakes_.front())
        ->finish({Code::resource_exhausted, "newer connections need its place"});
  }
  const auto place = handshakes_.emplace(handshakes_.end());
  *place = std::make_shared<Handshake>(
      *io_, trust_,
      [this, place, peer = to_string(Address{peer_.address().to_string(), peer_.port()})](
          const Status& status, const Hello& theirs, AsyncSocketPtr connection) {
        handshakes_.erase(place);
        admit_(peer, status, theirs, std::move(connection));
      });
  (*place)->start_as_server(std::move(socket), policy_);
}

}  // namespace troupe
