#include "actors/links/pipe_choice.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "messages/fail.hpp"
#include "messages/random_token.hpp"

namespace troupe {
namespace {

constexpr int max_callers = 8;

Descriptor local_socket() {
  return {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"};
}

/// Calls bind or connect. The name is an abstract one, which leaves no file behind.
bool use_name(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket,
              std::uint64_t name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string text = fmt::format("troupe-link-{:016x}", name);
  text.copy(&address.sun_path[1], text.size());
  return call(socket.get(), reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + text.size()) == 0;
}

bool is_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

/// One byte, with a descriptor beside it.
class Envelope {
 public:
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  bool send(const Descriptor& socket, int descriptor) {
    cmsghdr* header = CMSG_FIRSTHDR(&message_);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    return sendmsg(socket.get(), &message_, MSG_NOSIGNAL) == 1;
  }

  Descriptor receive(const Descriptor& socket) {
    if (recvmsg(socket.get(), &message_, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return {};
    const cmsghdr* header = CMSG_FIRSTHDR(&message_);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return Descriptor(descriptor);
  }

 private:
  char byte_ = 0;
  iovec piece_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{.msg_iov = &piece_,
                  .msg_iovlen = 1,
                  .msg_control = control_.data(),
                  .msg_controllen = control_.size()};
};

/// Null if the socket of that name is not on this host, or is another user's.
PipePtr offer_memory(std::uint64_t name) {
  Descriptor socket = local_socket();
  if (!use_name(connect, socket, name) || !is_same_user(socket)) return nullptr;
  const Descriptor memory = make_pipe_memory();
  if (!Envelope().send(socket, memory.get())) return nullptr;
  return memory_pipe(std::move(socket), memory, true);
}

PipePtr take_memory(const Descriptor& listener) {
  for (int i = 0; i < max_callers; ++i) {
    Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "share memory");
    if (!is_same_user(socket)) continue;
    if (const Descriptor memory = Envelope().receive(socket)) {
      return memory_pipe(std::move(socket), memory, false);
    }
  }
  fail(Code::unavailable, "the memory that it has shared did not come");
}

class Choice : public std::enable_shared_from_this<Choice> {
 public:
  Choice(StreamPtr stream, PipeChosen done) : stream_(std::move(stream)), done_(std::move(done)) {}

  void propose(bool shares_memory) {
    then([this, shares_memory] {
      if (shares_memory) listen_locally();
      stream_->write({asio::buffer(&name_, sizeof name_)}, then([this] { hear_answer(); }));
    })({});
  }

  void settle(bool shares_memory) {
    stream_->read({asio::buffer(&name_, sizeof name_)}, then([this, shares_memory] {
                    if (shares_memory && name_ != 0) pipe_ = offer_memory(name_);
                    is_shared_ = pipe_ ? 1 : 0;
                    stream_->write({asio::buffer(&is_shared_, 1)}, then([this] { finish(); }));
                  }));
  }

 private:
  Stream::Done then(std::function<void()> next) {
    return [self = shared_from_this(), next = std::move(next)](const Status& status) {
      const Status ended = status.ok() ? attempt(next) : status;
      if (!ended.ok()) self->done_(ended, nullptr);
    };
  }

  void listen_locally() {
    listener_ = local_socket();
    name_ = random_token();
    if (!use_name(bind, listener_, name_) || listen(listener_.get(), max_callers) != 0) name_ = 0;
  }

  void hear_answer() {
    stream_->read({asio::buffer(&is_shared_, 1)}, then([this] {
                    if (is_shared_ != 0) pipe_ = take_memory(listener_);
                    finish();
                  }));
  }

  void finish() { done_({}, pipe_ ? std::move(pipe_) : socket_pipe(stream_->detach())); }

  StreamPtr stream_;
  PipeChosen done_;
  Descriptor listener_;
  /// 0 if there is no local socket.
  std::uint64_t name_ = 0;
  std::uint8_t is_shared_ = 0;
  PipePtr pipe_;
};

}  // namespace

void propose_pipe(const StreamPtr& stream, bool shares_memory, PipeChosen done) {
  std::make_shared<Choice>(stream, std::move(done))->propose(shares_memory);
}

void settle_pipe(const StreamPtr& stream, bool shares_memory, PipeChosen done) {
  std::make_shared<Choice>(stream, std::move(done))->settle(shares_memory);
}

}  // namespace troupe
