#include <sys/epoll.h>
#include <sys/socket.h>

#include "actors/links/byte_stream.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

class SocketStream final : public ByteStream {
 public:
  using ByteStream::ByteStream;

  std::size_t read(std::span<std::byte> destination) override {
    const ssize_t bytes = recv(socket(), destination.data(), destination.size(), MSG_DONTWAIT);
    if (bytes > 0) return bytes;
    // A process that ends with a heartbeat unread resets its connections.
    if (bytes == 0 || errno == ECONNRESET) fail(Code::unavailable, "the connection was closed");
    if (errno == EAGAIN || errno == EINTR) return 0;
    fail(Code::unavailable, "{}", std::generic_category().message(errno));
  }

  std::size_t write(std::span<const iovec> segments) override {
    const msghdr message{.msg_iov = const_cast<iovec*>(segments.data()),
                         .msg_iovlen = segments.size()};
    return std::max<ssize_t>(sendmsg(socket(), &message, MSG_DONTWAIT | MSG_NOSIGNAL), 0);
  }

  std::optional<std::uint32_t> prepare_to_sleep(bool wants_room) override {
    return wants_room ? EPOLLIN | EPOLLOUT : EPOLLIN;
  }
};

}  // namespace

ByteStreamPtr socket_stream(UniqueFd socket) {
  return std::make_unique<SocketStream>(std::move(socket));
}

}  // namespace troupe
