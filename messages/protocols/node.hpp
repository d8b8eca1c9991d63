#pragma once

#include "messages/protocols/executor.hpp"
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

struct LocalSession {
  SessionActor session;
  ExecutorActor executor;
};

/// From this process. `opened` is called in a handler, and must not wait.
struct OpenSession {
  std::function<void(LocalSession)> opened;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(OpenSession)

namespace troupe {

/// A node, as other processes see it.
using RemoteNode = Accepts<OpenRemoteSession>;
using NodeActor = AlsoAccepts<RemoteNode, OpenSession>;

}  // namespace troupe
