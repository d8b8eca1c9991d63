// TCP has no SO_PEERCRED, so this asks the kernel's socket table, as ss(8) does.

#include "actors/links/peer_user.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include <cstring>

#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {
namespace {

void write_address(const asio::ip::address& address, void* target) {
  if (address.is_v4()) {
    std::memcpy(target, address.to_v4().to_bytes().data(), sizeof(in_addr));
  } else {
    std::memcpy(target, address.to_v6().to_bytes().data(), sizeof(in6_addr));
  }
}

inet_diag_msg find_socket(const Tcp::endpoint& local, const Tcp::endpoint& remote) {
  constexpr std::string_view action = "ask the kernel whose connection it is";
  struct {
    nlmsghdr header;
    inet_diag_req_v2 request;
  } query{.header = {.nlmsg_len = sizeof query,
                     .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                     .nlmsg_flags = NLM_F_REQUEST},
          .request = {.sdiag_family = static_cast<std::uint8_t>(local.protocol().family()),
                      .sdiag_protocol = IPPROTO_TCP,
                      .id = {.idiag_sport = htons(local.port()),
                             .idiag_dport = htons(remote.port()),
                             .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  write_address(local.address(), &query.request.id.idiag_src);
  write_address(remote.address(), &query.request.id.idiag_dst);

  struct {
    nlmsghdr header;
    union {
      inet_diag_msg socket;
      nlmsgerr error;
    };
  } response{};
  const UniqueFd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), action);
  // The kernel has answered by the time that `send` returns.
  if (send(kernel.get(), &query, sizeof query, 0) < 0 ||
      recv(kernel.get(), &response, sizeof response, MSG_DONTWAIT) < 0) {
    fail_with_errno(action);
  }
  if (response.header.nlmsg_type == SOCK_DIAG_BY_FAMILY) return response.socket;
  errno = -response.error.error;
  fail_with_errno(action);
}

}  // namespace

Status check_peer_user(const Tcp::endpoint& ours, const Tcp::endpoint& theirs) {
  inet_diag_msg peer{};
  if (const Status status = catch_status([&] { peer = find_socket(theirs, ours); }); !status.ok()) {
    return {status.code == Code::resource_exhausted ? status.code : Code::unavailable,
            status.message};
  }
  // A closed socket may be listed as root's, and for one that is gone the kernel finds a listener.
  if (peer.idiag_state == TCP_LISTEN || peer.idiag_inode == 0) {
    return {Code::unavailable, "the connection was closed"};
  }
  if (peer.idiag_uid == geteuid()) return {};
  return {
      Code::permission_denied,
      fmt::format("it belongs to user {}, and other users need TLS or 'insecure'", peer.idiag_uid)};
}

}  // namespace troupe
