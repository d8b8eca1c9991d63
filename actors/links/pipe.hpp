#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "messages/descriptor.hpp"

namespace troupe {

/// Carries bytes both ways, and never waits. One thread at a time may read, and one write.
class Pipe {
 public:
  explicit Pipe(Descriptor socket) : socket_(std::move(socket)) {}
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  virtual ~Pipe() = default;

  /// Both return how many bytes have moved. Only reading reports the pipe's end, by throwing
  /// Unavailable, so that all that came before it is read first.
  virtual std::size_t read(std::span<std::byte> room) = 0;
  virtual std::size_t write(std::span<const iovec> pieces) = 0;

  /// Returns the epoll events of the socket that will tell of bytes to read, and of room to write
  /// if that is wanted. Returns nothing if there is no need to wait.
  virtual std::optional<std::uint32_t> prepare_to_sleep(bool wants_room) = 0;
  /// Spares the peer the cost of waking this side.
  virtual void stay_awake() {}
  /// Follows the socket's events.
  virtual void wake_up() {}

  virtual bool is_shared_memory() const { return false; }
  int socket() const { return socket_.get(); }

 private:
  Descriptor socket_;
};

using PipePtr = std::unique_ptr<Pipe>;

/// Over a connected stream socket.
PipePtr socket_pipe(Descriptor socket);

/// Memory for one pipe. It has no name, and so ends with the last process that uses it.
Descriptor make_pipe_memory();
/// Over two rings in that memory. `socket` leads to the other side, and only serves to wake it and
/// to tell of its end. Exactly one side is the first.
PipePtr memory_pipe(Descriptor socket, const Descriptor& memory, bool is_first);

}  // namespace troupe
