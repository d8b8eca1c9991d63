#pragma once

#include "messages/protocols/inspect.hpp"
#include "messages/protocols/remote_executor.hpp"
#include "messages/protocols/trainer.hpp"

namespace troupe {

struct SessionConfig {
  /// The same on all nodes of the client's cluster, and never 0.
  std::uint64_t context = 0;
  /// The node's task name in the client's cluster, as in "/job:worker/task:1".
  std::string task;
  /// Counts the client's attempts to connect. A later session replaces an earlier one.
  std::uint64_t generation = 0;
  /// How long the session lasts without a message from its client. 0 is for ever.
  std::int64_t lease_ns = 0;
  bool soft_placement = false;
};
TROUPE_FIELDS(SessionConfig, x.context, x.task, x.generation, x.lease_ns, x.soft_placement)

/// From another process. The session ends with its client.
struct OpenSession {
  ClientActor client;
  SessionConfig config;
};
TROUPE_FIELDS(OpenSession, x.client, x.config)

/// The node no longer serves other processes, although contexts in this one may go on.
struct CloseClientSessions {};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(CloseClientSessions)

namespace troupe {

/// A node, as other processes see it.
using RemoteNode = Accepts<OpenSession, OpenTrainer, Inspect>;
using NodeActor = AlsoAccepts<RemoteNode, Adopt, HostTrainer, CloseClientSessions>;

}  // namespace troupe
