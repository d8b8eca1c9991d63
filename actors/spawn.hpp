#pragma once

#include <map>

#include "actors/services.hpp"
#include "messages/protocols/device.hpp"
#include "messages/protocols/node.hpp"
#include "messages/protocols/rendezvous.hpp"

// How each actor is started. Its behaviour is in the file of its name.
namespace troupe {

using DeviceActors = std::map<const Device*, DeviceActor>;

/// Who a session is for: a client in another process, or someone in this one.
using SessionOwner = std::variant<OpenRemoteSession, OpenSession>;

/// A seat, and the session that is to take it.
struct Invitation {
  Seat seat;
  RemoteSession session;
};

/// A client's session on another node.
struct Connection {
  RemoteSession session;
  Address links;
};

struct ConnectRequest {
  Address address;
  /// What errors call the node.
  std::string name;
  Deadline deadline;
  /// Called just before a reply of success.
  std::function<void(Connection)> connected;
  ReplyPtr reply;
};

NodeActor spawn_node(caf::actor_system& system, ServicesPtr services);
/// `formed` ends when every session has taken its seat. Nobody may call a collective before.
GroupActor spawn_group(caf::actor_system& system, ServicesPtr services, int key,
                       std::vector<Invitation> invitations, ReplyPtr formed);
RemoteExecutorActor spawn_remote_executor(caf::actor_system& system, ServicesPtr services,
                                          ConnectRequest request);

DeviceActor spawn_device(caf::local_actor& node, ServicesPtr services, int threads);
SessionActor spawn_session(caf::local_actor& node, ServicesPtr services, DeviceActors devices,
                           SessionOwner owner);
ExecutorActor spawn_executor(caf::local_actor& parent, ServicesPtr services, SessionActor session);
StepActor spawn_step(caf::local_actor& parent, ServicesPtr services, SessionActor session,
                     DeviceActors devices);
MemberActor spawn_member(caf::local_actor& session, ServicesPtr services, Join join);
RendezvousActor spawn_rendezvous(caf::local_actor& step, ServicesPtr services);

}  // namespace troupe
