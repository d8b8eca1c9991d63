#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "actors/links/asio.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// A connection, plain or encrypted. Only the I/O thread uses it, for one read and one write at a
/// time, and the handler of each must keep it alive.
class Stream {
 public:
  /// A failure is Unavailable, with the reason in plain words.
  using Done = std::function<void(const Status&)>;

  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// These fill or send all of their buffers.
  virtual void read(const std::vector<asio::mutable_buffer>& buffers, Done done) = 0;
  virtual void write(const std::vector<asio::const_buffer>& buffers, Done done) = 0;
  /// Fails what is under way.
  virtual void close() = 0;
};

using StreamPtr = std::shared_ptr<Stream>;

Status to_status(const IoError& error);

template <class Socket>
class SocketStream final : public Stream {
 public:
  template <class... Args>
  explicit SocketStream(Args&&... args) : socket_(std::forward<Args>(args)...) {}

  Socket& socket() { return socket_; }

  void read(const std::vector<asio::mutable_buffer>& buffers, Done done) override {
    asio::async_read(socket_, buffers, in_large_pieces, Handler{std::move(done)});
  }
  void write(const std::vector<asio::const_buffer>& buffers, Done done) override {
    asio::async_write(socket_, buffers, in_large_pieces, Handler{std::move(done)});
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
  static std::size_t in_large_pieces(const IoError& error, std::size_t /*transferred*/) {
    return error ? 0 : std::size_t{1} << 20;
  }

  Socket socket_;
};

StreamPtr plain_stream(Tcp::socket socket);

}  // namespace troupe
