#include "actors/links/stream_negotiation.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {
namespace {

constexpr int listen_backlog = 8;

UniqueFd local_socket() {
  return {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"};
}

/// Calls bind or connect. The name is an abstract one, which leaves no file behind.
bool use_name(int (*call)(int, const sockaddr*, socklen_t), const UniqueFd& socket,
              std::uint64_t name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string text = fmt::format("troupe-link-{:016x}", name);
  text.copy(&address.sun_path[1], text.size());
  return call(socket.get(), reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + text.size()) == 0;
}

bool is_same_user(const UniqueFd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

/// A message of one byte that passes a file descriptor.
class FdMessage {
 public:
  FdMessage() = default;
  FdMessage(const FdMessage&) = delete;
  FdMessage& operator=(const FdMessage&) = delete;

  bool send(const UniqueFd& socket, int descriptor) {
    cmsghdr* header = CMSG_FIRSTHDR(&message_);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    return sendmsg(socket.get(), &message_, MSG_NOSIGNAL) == 1;
  }

  UniqueFd receive(const UniqueFd& socket) {
    if (recvmsg(socket.get(), &message_, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return {};
    const cmsghdr* header = CMSG_FIRSTHDR(&message_);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return UniqueFd(descriptor);
  }

 private:
  char byte_ = 0;
  iovec iovec_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{.msg_iov = &iovec_,
                  .msg_iovlen = 1,
                  .msg_control = control_.data(),
                  .msg_controllen = control_.size()};
};

/// Null if the socket of that name is not on this host, or is another user's.
ByteStreamPtr offer_memory(std::uint64_t name) {
  UniqueFd socket = local_socket();
  if (!use_name(connect, socket, name) || !is_same_user(socket)) return nullptr;
  const UniqueFd memory = create_ring_memory();
  if (!FdMessage().send(socket, memory.get())) return nullptr;
  return shared_memory_stream(std::move(socket), memory, true);
}

ByteStreamPtr take_memory(const UniqueFd& listener) {
  for (int i = 0; i < listen_backlog; ++i) {
    UniqueFd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "share memory");
    if (!is_same_user(socket)) continue;
    if (const UniqueFd memory = FdMessage().receive(socket)) {
      return shared_memory_stream(std::move(socket), memory, false);
    }
  }
  fail(Code::unavailable, "the memory that it has shared did not come");
}

class Negotiation : public std::enable_shared_from_this<Negotiation> {
 public:
  Negotiation(AsyncSocketPtr connection, StreamChosen done)
      : connection_(std::move(connection)), done_(std::move(done)) {}

  void start_as_client(bool shares_memory) {
    then([this, shares_memory] {
      if (shares_memory) listen_locally();
      connection_->write({asio::buffer(&name_, sizeof name_)}, then([this] { read_response(); }));
    })({});
  }

  void start_as_server(bool shares_memory) {
    connection_->read({asio::buffer(&name_, sizeof name_)}, then([this, shares_memory] {
                        if (shares_memory && name_ != 0) stream_ = offer_memory(name_);
                        is_shared_ = stream_ ? 1 : 0;
                        connection_->write({asio::buffer(&is_shared_, 1)},
                                           then([this] { finish(); }));
                      }));
  }

 private:
  AsyncSocket::Done then(std::function<void()> next) {
    return [self = shared_from_this(), next = std::move(next)](const Status& status) {
      const Status ended = status.ok() ? catch_status(next) : status;
      if (!ended.ok()) self->done_(ended, nullptr);
    };
  }

  void listen_locally() {
    listener_ = local_socket();
    name_ = random_token();
    if (!use_name(bind, listener_, name_) || listen(listener_.get(), listen_backlog) != 0)
      name_ = 0;
  }

  void read_response() {
    connection_->read({asio::buffer(&is_shared_, 1)}, then([this] {
                        if (is_shared_ != 0) stream_ = take_memory(listener_);
                        finish();
                      }));
  }

  void finish() { done_({}, stream_ ? std::move(stream_) : socket_stream(connection_->detach())); }

  AsyncSocketPtr connection_;
  StreamChosen done_;
  UniqueFd listener_;
  /// 0 if there is no local socket.
  std::uint64_t name_ = 0;
  std::uint8_t is_shared_ = 0;
  ByteStreamPtr stream_;
};

}  // namespace

void negotiate_as_client(const AsyncSocketPtr& connection, bool shares_memory, StreamChosen done) {
  std::make_shared<Negotiation>(connection, std::move(done))->start_as_client(shares_memory);
}

void negotiate_as_server(const AsyncSocketPtr& connection, bool shares_memory, StreamChosen done) {
  std::make_shared<Negotiation>(connection, std::move(done))->start_as_server(shares_memory);
}

}  // namespace troupe
