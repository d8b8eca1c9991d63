#include "actors/links/tls.hpp"

#include <boost/asio/ssl.hpp>
#include <fstream>

#include "messages/fail.hpp"

namespace troupe {

namespace ssl = asio::ssl;

Tls::Tls(const std::filesystem::path& credentials)
    : context_(std::make_shared<ssl::context>(ssl::context::tlsv13)) {
  if (!std::ifstream(credentials)) {
    const int error = errno;
    fail(error == ENOENT ? Code::not_found : Code::permission_denied, "{}: cannot open it: {}",
         credentials.string(), std::generic_category().message(error));
  }
  try {
    // Otherwise OpenSSL asks for a password on the terminal.
    context_->set_password_callback([](std::size_t, auto) { return std::string(); });
    context_->use_certificate_file(credentials, ssl::context::pem);
    context_->use_private_key_file(credentials, ssl::context::pem);
    context_->load_verify_file(credentials);
  } catch (const boost::system::system_error& error) {
    fail(Code::invalid_argument,
         "{}: it must hold an unencrypted key, its certificate and the authority's ({})",
         credentials.string(), error.what());
  }
  context_->set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
  // A resumed session would skip the certificates.
  SSL_CTX_set_num_tickets(context_->native_handle(), 0);
}

StreamPtr Tls::secure(Tcp::socket socket, bool is_server, Stream::Done done) const {
  auto stream =
      std::make_shared<SocketStream<ssl::stream<Tcp::socket>>>(std::move(socket), *context_);
  stream->socket().async_handshake(
      is_server ? ssl::stream_base::server : ssl::stream_base::client,
      [stream, done = std::move(done)](const IoError& error) {
        if (!error) return done({});
        const long verdict = SSL_get_verify_result(stream->socket().native_handle());
        done({Code::unauthenticated, verdict == X509_V_OK
                                         ? "the TLS handshake failed: " + to_status(error).message
                                         : fmt::format("its certificate is not trusted: {}",
                                                       X509_verify_cert_error_string(verdict))});
      });
  return stream;
}

}  // namespace troupe
