#include "actors/links/tls.hpp"

#include <openssl/x509v3.h>

#include <boost/asio/ssl.hpp>
#include <fstream>

#include "messages/support/fail.hpp"

namespace troupe {

namespace ssl = asio::ssl;

namespace {

/// Trusts the certificate in the file that has signed our own, and no other. A root above it would
/// vouch for other CAs too.
void trust_own_ca(SSL_CTX* context, const std::filesystem::path& credentials) {
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  const std::unique_ptr<BIO, decltype(&BIO_free)> file(BIO_new_file(credentials.c_str(), "r"),
                                                       BIO_free);
  bool has_ca = false;
  while (X509* candidate = PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr)) {
    if (X509_verify(SSL_CTX_get0_certificate(context), X509_get0_pubkey(candidate)) == 1) {
      has_ca = X509_STORE_add_cert(store, candidate) == 1;
    }
    X509_free(candidate);
  }
  ERR_clear_error();
  require(has_ca, "it lacks the certificate of the CA that has signed its own");
}

void verify_own_certificate(SSL_CTX* context, int purpose) {
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  if (!check || X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context),
                                    SSL_CTX_get0_certificate(context), nullptr) != 1) {
    throw std::bad_alloc();
  }
  X509_STORE_CTX_set_purpose(check.get(), purpose);
  if (X509_verify_cert(check.get()) == 1) return;
  fail(Code::unauthenticated, "no peer would accept {} certificate: {}",
       X509_STORE_CTX_get_error_depth(check.get()) == 0 ? "its" : "its CA's",
       X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
}

}  // namespace

Tls::Tls(const std::filesystem::path& credentials, bool listens)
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
  } catch (const boost::system::system_error& error) {
    fail(Code::invalid_argument,
         "{}: it must hold an unencrypted key, its certificate and the CA's ({})",
         credentials.string(), error.what());
  }
  with_context(credentials.native(), [&] {
    SSL_CTX* const context = context_->native_handle();
    require(SSL_CTX_check_private_key(context) == 1, "its key is not that of its certificate");
    trust_own_ca(context, credentials);
    verify_own_certificate(context, X509_PURPOSE_SSL_CLIENT);
    if (listens) verify_own_certificate(context, X509_PURPOSE_SSL_SERVER);
  });
  context_->set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
  // A resumed session would skip the certificates.
  SSL_CTX_set_num_tickets(context_->native_handle(), 0);
}

AsyncSocketPtr Tls::secure(Tcp::socket socket, bool is_server, AsyncSocket::Done done) const {
  auto connection =
      std::make_shared<AsioSocket<ssl::stream<Tcp::socket>>>(std::move(socket), *context_);
  connection->socket().async_handshake(
      is_server ? ssl::stream_base::server : ssl::stream_base::client,
      [connection, done = std::move(done)](const IoError& error) {
        if (!error) return done({});
        const long verify_result = SSL_get_verify_result(connection->socket().native_handle());
        done({Code::unauthenticated,
              verify_result == X509_V_OK
                  ? "the TLS handshake failed: " + to_status(error).message
                  : fmt::format("its certificate is not trusted: {}",
                                X509_verify_cert_error_string(verify_result))});
      });
  return connection;
}

}  // namespace troupe
