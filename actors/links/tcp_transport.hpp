#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "actors/links/link.hpp"
#include "messages/support/log.hpp"

namespace troupe {

struct NetworkOptions {
  /// Where to accept connections, if at all. The host must be numeric.
  std::optional<Address> listen;
  /// A PEM file. If it is given, every connection has mutual TLS.
  std::filesystem::path credentials;
  /// Without TLS, whether the peer may be a process of another user.
  bool admits_other_users = false;
  bool connects_to_other_users = true;
  /// How long a peer may be silent before it counts as lost.
  std::chrono::nanoseconds peer_timeout = std::chrono::seconds(4);
  Log log;
  /// Whether links to processes of this user on this host use shared memory.
  bool shares_memory = true;
};

/// The transport for links and for actors' connections, which all begin as TCP connections to one
/// port. It must outlive its links. Throws Unavailable if it cannot listen.
std::shared_ptr<Transport> make_tcp_transport(const NetworkOptions& options);

/// The numeric address that `host` stands for, IPv4 if it has one. Throws InvalidArgument.
std::string resolve_host(const std::string& host);
bool is_loopback(const std::string& numeric_host);

}  // namespace troupe
