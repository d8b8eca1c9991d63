#pragma once

#include "messages/protocols/remote_executor.hpp"

namespace troupe {

/// Changes with any message or schema that crosses processes.
inline constexpr std::uint32_t protocol_version = 1;

/// From another process. The session ends with its client.
struct OpenRemoteSession {
  std::uint32_t version = protocol_version;
  Client client;
};
TROUPE_FIELDS(OpenRemoteSession, x.version, x.client)

/// A node, as other processes see it.
using RemoteNode = Accepts<OpenRemoteSession>;
using NodeActor = AlsoAccepts<RemoteNode, Adopt>;

}  // namespace troupe
