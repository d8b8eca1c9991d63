#include "etcd/connection.hpp"

#include <fmt/core.h>
#include <openssl/x509v3.h>

// Debian 12's Asio uses std::exchange without including it.
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fstream>
#include <future>
#include <optional>
#include <thread>
#include <troupe/status.hpp>

namespace troupe::cli {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace ssl = asio::ssl;
using Tcp = asio::ip::tcp;
using IoError = boost::system::error_code;
using Addresses = std::vector<Tcp::endpoint>;

/// How soon a wait notices a request to stop.
constexpr std::chrono::milliseconds stop_latency{20};
/// A list of 1,024 members takes about 200 KB.
constexpr std::size_t max_response_bytes = 16 << 20;

void load_credentials(ssl::context& context, const EtcdOptions& options) {
  IoError error;
  const auto check = [&](const std::string& file, const char* content) {
    if (!error) return;
    if (!std::ifstream(file)) {
      const int cause = errno;
      throw Error(
          cause == ENOENT ? Code::not_found : Code::permission_denied,
          fmt::format("{}: cannot open it: {}", file, std::generic_category().message(cause)));
    }
    throw Error(Code::invalid_argument,
                fmt::format("{}: it must hold {}, as PEM ({})", file, content, error.message()));
  };
  if (options.ca_file.empty()) {
    context.set_default_verify_paths();
  } else {
    std::ignore = context.load_verify_file(options.ca_file, error);
    check(options.ca_file, "the certificate of etcd's CA");
    // That CA need not be a root.
    X509_STORE_set_flags(SSL_CTX_get_cert_store(context.native_handle()),
                         X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (options.certificate_file.empty()) return;
  // Otherwise OpenSSL asks for a password on the terminal.
  context.set_password_callback([](std::size_t, auto) { return std::string(); });
  std::ignore = context.use_certificate_chain_file(options.certificate_file, error);
  check(options.certificate_file, "a client certificate for etcd");
  std::ignore = context.use_private_key_file(options.key_file, ssl::context::pem, error);
  if (!error && SSL_CTX_check_private_key(context.native_handle()) != 1)
    error = asio::error::invalid_argument;
  check(options.key_file, "the unencrypted key of the client certificate (see --etcd-key)");
}

/// On a thread that nobody joins, because getaddrinfo has no deadline.
std::future<Addresses> start_lookup(const EtcdEndpoint& endpoint) {
  std::packaged_task<Addresses()> lookup([endpoint] {
    asio::io_context io;
    const auto found =
        Tcp::resolver(io).resolve(endpoint.host, endpoint.port, Tcp::resolver::numeric_service);
    return Addresses(found.begin(), found.end());
  });
  std::future<Addresses> result = lookup.get_future();
  std::thread(std::move(lookup)).detach();
  return result;
}

bool is_tls_alert(const IoError& error) {
  return error.category() == asio::error::get_ssl_category() &&
         ERR_GET_REASON(error.value()) > SSL_AD_REASON_OFFSET;
}

}  // namespace

/// Its steps throw system_error for failures of the network.
class EtcdConnection::Impl {
 public:
  Impl(EtcdEndpoint endpoint, const EtcdOptions& options) : endpoint_(std::move(endpoint)) {
    SSL_CTX_set_min_proto_version(context_.native_handle(), TLS1_2_VERSION);
    if (endpoint_.uses_tls) load_credentials(context_, options);
  }

  const EtcdEndpoint& endpoint() const { return endpoint_; }

  Response post(const std::string& path, const std::string& body, Deadline deadline,
                const std::stop_token& stop) {
    deadline_ = deadline;
    stop_ = stop;
    // The header has a member without a leader refuse at once, where it would wait for one.
    const std::string request = fmt::format(
        "POST {} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\n"
        "Grpc-Metadata-Hasleader: true\r\nContent-Length: {}\r\n\r\n{}",
        path, endpoint_.address(), body.size(), body);
    // The server may have closed a connection that was idle.
    for (bool is_reused = std::exchange(is_idle_, false);; is_reused = false) {
      try {
        if (!is_reused) connect(endpoint_.uses_tls);
        if (!is_reused && is_secure_) verify_server();
        return exchange(request);
      } catch (const boost::system::system_error& error) {
        if (!is_reused || is_late()) explain(error.code());
      }
    }
  }

 private:
  using Done = std::function<void(const IoError&, std::size_t)>;

  bool is_late() const { return stop_.stop_requested() || Deadline::clock::now() >= deadline_; }

  void close() {
    if (IoError ignored; stream_) std::ignore = stream_->next_layer().close(ignored);
  }

  /// Runs one asynchronous operation until it ends or is late, and returns its count of bytes.
  std::size_t await(const std::function<void(Done)>& start) {
    std::optional<IoError> result;
    std::size_t bytes = 0;
    start([&](const IoError& error, std::size_t count) {
      result = error;
      bytes = count;
    });
    io_.restart();
    do io_.run_for(stop_latency);
    while (!result && !is_late());
    if (!result) {
      close();
      io_.restart();
      io_.run();
      result = asio::error::timed_out;
    }
    if (*result) throw boost::system::system_error(*result);
    return bytes;
  }

  Addresses resolve() {
    IoError is_name;
    const asio::ip::address numeric = asio::ip::make_address(endpoint_.host, is_name);
    if (!is_name) return {{numeric, static_cast<std::uint16_t>(std::stoi(endpoint_.port))}};
    if (!lookup_.valid()) lookup_ = start_lookup(endpoint_);
    while (lookup_.wait_for(stop_latency) != std::future_status::ready) {
      if (is_late()) throw boost::system::system_error(asio::error::host_not_found_try_again);
    }
    Addresses addresses = lookup_.get();
    // One name may stand for several members, of which the first is frozen.
    std::ranges::rotate(addresses, addresses.begin() + (lookups_++ % std::ssize(addresses)));
    return addresses;
  }

  void connect(bool is_secure) {
    is_secure_ = is_secure;
    has_connected_ = false;
    Tcp::socket& socket = stream_.emplace(io_, context_).next_layer();
    const Addresses addresses = resolve();
    await([&](const Done& done) {
      asio::async_connect(socket, addresses,
                          [done](const IoError& error, const Tcp::endpoint&) { done(error, 0); });
    });
    has_connected_ = true;
    socket.set_option(Tcp::no_delay(true));
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    if (!is_secure) return;
    if (lookups_ > 0) SSL_set_tlsext_host_name(stream_->native_handle(), endpoint_.host.c_str());
    await([&](const Done& done) {
      stream_->async_handshake(ssl::stream_base::client,
                               [done](const IoError& error) { done(error, 0); });
    });
  }

  /// OpenSSL has checked the chain during the handshake, and has only recorded the result.
  void verify_server() {
    SSL* const session = stream_->native_handle();
    X509* const certificate = SSL_get0_peer_certificate(session);
    if (const long result = SSL_get_verify_result(session);
        result != X509_V_OK || certificate == nullptr) {
      throw Error(Code::unauthenticated,
                  fmt::format("its certificate is not trusted ({}); pass its CA as --etcd-cacert",
                              X509_verify_cert_error_string(result)));
    }
    const std::string& host = endpoint_.host;
    if (X509_check_ip_asc(certificate, host.c_str(), 0) == 1 ||
        X509_check_host(certificate, host.data(), host.size(), 0, nullptr) == 1) {
      return;
    }
    throw Error(Code::unauthenticated, fmt::format("its certificate is not for '{}'; give --etcd a "
                                                   "name or address that the certificate has",
                                                   host));
  }

  /// Calls `use` with the TLS stream or with the bare socket.
  std::size_t transfer(const auto& use) {
    return await([&](const Done& done) {
      is_secure_ ? use(*stream_, done) : use(stream_->next_layer(), done);
    });
  }

  Response exchange(const std::string& request) {
    transfer([&](auto& stream, const Done& done) {
      asio::async_write(stream, asio::buffer(request), done);
    });
    http::response_parser<http::string_body> parser;
    parser.body_limit(max_response_bytes);
    std::string unparsed;
    std::array<char, 16 << 10> block{};
    while (!parser.is_done()) {
      IoError error = http::error::need_more;
      if (!unparsed.empty()) unparsed.erase(0, parser.put(asio::buffer(unparsed), error));
      if (!error) continue;
      if (error != http::error::need_more) throw boost::system::system_error(error);
      if (unparsed.size() > max_response_bytes || is_late())
        throw boost::system::system_error(asio::error::timed_out);
      unparsed.append(block.data(), transfer([&](auto& stream, const Done& done) {
                        stream.async_read_some(asio::buffer(block), done);
                      }));
    }
    is_idle_ = parser.keep_alive();
    return {parser.get().result_int(), std::move(parser.get().body())};
  }

  /// The probe carries nothing of the job's.
  bool speaks_other_protocol() {
    try {
      connect(!endpoint_.uses_tls);
      if (is_secure_) return true;
      const Response response =
          exchange(fmt::format("GET /version HTTP/1.1\r\nHost: {}\r\n\r\n", endpoint_.address()));
      is_idle_ = false;
      return response.status == 200;
    } catch (const boost::system::system_error& error) {
      return is_tls_alert(error.code());
    }
  }

  [[noreturn]] void explain(const IoError& error) {
    const bool is_mismatch = has_connected_ && !is_late() && speaks_other_protocol();
    close();
    if (is_mismatch) {
      throw Error(
          Code::failed_precondition,
          endpoint_.uses_tls
              ? fmt::format("it has no TLS; to use it in plain text, pass --etcd http://{}",
                            endpoint_.address())
              : fmt::format("it has TLS; pass --etcd https://{} and its CA as --etcd-cacert",
                            endpoint_.address()));
    }
    if (is_tls_alert(error)) {
      throw Error(Code::unauthenticated,
                  fmt::format("it has refused this client ({}); pass a certificate that it trusts "
                              "as --etcd-cert, with --etcd-key",
                              error.message()));
    }
    throw Error(Code::unavailable,
                error == asio::error::timed_out ? "it does not answer" : error.message());
  }

  EtcdEndpoint endpoint_;
  asio::io_context io_;
  ssl::context context_{ssl::context::tls_client};
  std::optional<ssl::stream<Tcp::socket>> stream_;
  std::future<Addresses> lookup_;
  std::ptrdiff_t lookups_ = 0;
  bool is_secure_ = false;
  bool has_connected_ = false;
  /// Whether the stream can take another request.
  bool is_idle_ = false;
  Deadline deadline_;
  std::stop_token stop_;
};

EtcdConnection::EtcdConnection(const EtcdEndpoint& endpoint, const EtcdOptions& options)
    : impl_(std::make_unique<Impl>(endpoint, options)) {}

EtcdConnection::EtcdConnection(EtcdConnection&&) noexcept = default;
EtcdConnection::~EtcdConnection() = default;

const EtcdEndpoint& EtcdConnection::endpoint() const {
  return impl_->endpoint();
}

EtcdConnection::Response EtcdConnection::post(const std::string& path, const std::string& body,
                                              Deadline deadline, const std::stop_token& stop) {
  return impl_->post(path, body, deadline, stop);
}

}  // namespace troupe::cli
