#pragma once

#include "messages/protocols/remote_executor.hpp"

namespace troupe {

/// From another process. The session ends with its client.
struct OpenRemoteSession {
  Client client;
};
TROUPE_FIELDS(OpenRemoteSession, x.client)

/// A node, as other processes see it.
using RemoteNode = Accepts<OpenRemoteSession>;
using NodeActor = AlsoAccepts<RemoteNode, Adopt>;

}  // namespace troupe
