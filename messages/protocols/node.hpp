#pragma once

#include "messages/protocols/remote_executor.hpp"
#include "messages/protocols/survey.hpp"

namespace troupe {

/// From another process. The session ends with its client.
struct OpenRemoteSession {
  Client client;
  SessionTerms terms;
};
TROUPE_FIELDS(SessionTerms, x.context, x.task, x.generation, x.lease_ns, x.soft_placement)
TROUPE_FIELDS(OpenRemoteSession, x.client, x.terms)

/// A node, as other processes see it.
using RemoteNode = Accepts<OpenRemoteSession, Survey>;
using NodeActor = AlsoAccepts<RemoteNode, Adopt>;

}  // namespace troupe
