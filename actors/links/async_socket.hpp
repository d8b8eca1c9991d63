#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "actors/links/asio.hpp"
#include "messages/support/unique_fd.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// A connection, plain or encrypted. Only the I/O thread uses it, for one read and one write at a
/// time, and the handler of each must keep it alive.
class AsyncSocket : public std::enable_shared_from_this<AsyncSocket> {
 public:
  /// A failure is Unavailable, with the reason in plain words.
  using Done = std::function<void(const Status&)>;

  AsyncSocket() = default;
  AsyncSocket(const AsyncSocket&) = delete;
  AsyncSocket& operator=(const AsyncSocket&) = delete;
  virtual ~AsyncSocket() = default;

  /// `read` and `write` fill or send all of their buffers.
  virtual void read(const std::vector<asio::mutable_buffer>& buffers, Done done) = 0;
  virtual void write(const std::vector<asio::const_buffer>& buffers, Done done) = 0;
  virtual void read_some(asio::mutable_buffer buffer,
                         std::function<void(const Status&, std::size_t)> done) = 0;
  /// The peer reads what was written, and then the end.
  virtual void end_writing() = 0;
  /// Closes the socket, which fails the pending operations.
  virtual void close() = 0;
  /// Releases the connection, as a socket that carries plaintext. No operation may be pending.
  virtual UniqueFd detach() = 0;
};

using AsyncSocketPtr = std::shared_ptr<AsyncSocket>;

Status to_status(const IoError& error);
/// Two local sockets that are connected.
std::array<UniqueFd, 2> socket_pair();
/// Returns a Unix socket, and forwards bytes between it and `remote` until either ends.
UniqueFd start_tls_proxy(const asio::any_io_executor& executor, AsyncSocketPtr remote);

template <class Socket>
class AsioSocket final : public AsyncSocket {
 public:
  template <class... Args>
  explicit AsioSocket(Args&&... args) : socket_(std::forward<Args>(args)...) {}

  Socket& socket() { return socket_; }

  void read(const std::vector<asio::mutable_buffer>& buffers, Done done) override {
    asio::async_read(socket_, buffers, max_transfer_bytes, Handler{std::move(done)});
  }
  void write(const std::vector<asio::const_buffer>& buffers, Done done) override {
    asio::async_write(socket_, buffers, max_transfer_bytes, Handler{std::move(done)});
  }
  void read_some(asio::mutable_buffer buffer,
                 std::function<void(const Status&, std::size_t)> done) override {
    socket_.async_read_some(buffer, [done = std::move(done)](const IoError& error, auto bytes) {
      done(to_status(error), bytes);
    });
  }
  void end_writing() override {
    IoError ignored;
    std::ignore = socket_.lowest_layer().shutdown(asio::socket_base::shutdown_send, ignored);
  }
  UniqueFd detach() override {
    if constexpr (requires { socket_.release(); }) {
      return UniqueFd(socket_.release());
    } else {
      return start_tls_proxy(socket_.get_executor(), shared_from_this());
    }
  }
  void close() override {
    IoError ignored;
    std::ignore = socket_.lowest_layer().close(ignored);
  }

 private:
  struct Handler {
    void operator()(const IoError& error, std::size_t /*bytes*/) const { done(to_status(error)); }
    Done done;
  };

  /// Asio's default cuts a transfer into system calls of 64 KiB.
  static std::size_t max_transfer_bytes(const IoError& error, std::size_t /*transferred*/) {
    return error ? 0 : std::size_t{1} << 20;
  }

  Socket socket_;
};

AsyncSocketPtr plain_socket(Tcp::socket socket);

}  // namespace troupe
