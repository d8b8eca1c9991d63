#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "actors/links/link.hpp"
#include "actors/log.hpp"

namespace troupe {

struct NetworkOptions {
  /// Without it, the node can only dial. The host must be numeric.
  std::optional<Address> listen;
  /// With it, every connection has mutual TLS.
  std::filesystem::path credentials;
  /// Without TLS, whether processes of other users may connect, and be dialled.
  bool admits_other_users = false;
  bool dials_other_users = true;
  /// How long a peer may be silent before it counts as lost.
  std::chrono::nanoseconds peer_timeout = std::chrono::seconds(4);
  Log log;
  /// Whether links to processes of this user on this host use shared memory.
  bool shares_memory = true;
};

/// Links and actors' connections, which all begin as TCP connections to one port. It must outlive
/// its links. Throws Unavailable if it cannot listen.
std::shared_ptr<Links> make_tcp_links(const NetworkOptions& options);

/// The numeric address that `host` stands for, IPv4 if it has one. Throws InvalidArgument.
std::string resolve_host(const std::string& host);
bool is_loopback(const std::string& numeric_host);

}  // namespace troupe
