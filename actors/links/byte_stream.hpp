#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "messages/support/unique_fd.hpp"

namespace troupe {

/// Carries bytes both ways, and never waits. One thread at a time may read, and one write.
class ByteStream {
 public:
  explicit ByteStream(UniqueFd socket) : socket_(std::move(socket)) {}
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  virtual ~ByteStream() = default;

  /// `read` and `write` return how many bytes they have moved. Only `read` reports the end of the
  /// stream, by throwing Unavailable, so that all that came before it is read first.
  virtual std::size_t read(std::span<std::byte> destination) = 0;
  virtual std::size_t write(std::span<const iovec> segments) = 0;

  /// Returns the epoll events of the socket that will tell of bytes to read, and of room to write
  /// if that is wanted. Returns nothing if there is no need to wait.
  virtual std::optional<std::uint32_t> prepare_to_sleep(bool wants_room) = 0;
  /// Spares the peer the cost of waking this side.
  virtual void stay_awake() {}
  /// Call it after the socket's events have fired.
  virtual void wake_up() {}

  virtual bool is_shared_memory() const { return false; }
  int socket() const { return socket_.get(); }

 private:
  UniqueFd socket_;
};

using ByteStreamPtr = std::unique_ptr<ByteStream>;

/// A stream over a connected socket.
ByteStreamPtr socket_stream(UniqueFd socket);

/// Creates the memory of one shared-memory stream. It has no name, and so ends with the last
/// process that uses it.
UniqueFd create_ring_memory();
/// A stream over two rings in that memory. `socket` leads to the other side, and only serves to
/// wake it and to detect its end. Exactly one side is the first.
ByteStreamPtr shared_memory_stream(UniqueFd socket, const UniqueFd& memory, bool is_first);

}  // namespace troupe
