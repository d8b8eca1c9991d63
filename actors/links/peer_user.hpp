#pragma once

#include "actors/links/asio.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// PermissionDenied unless the other end of a connection within this host is a socket of this
/// process's user. The other side must have accepted the connection.
Status check_peer_user(const Tcp::endpoint& ours, const Tcp::endpoint& theirs);

}  // namespace troupe
