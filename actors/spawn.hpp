#pragma once

#include <map>

#include "actors/job_queue.hpp"
#include "actors/services.hpp"
#include "messages/protocols/device.hpp"
#include "messages/protocols/executor.hpp"
#include "messages/protocols/node.hpp"
#include "messages/protocols/rendezvous.hpp"

// How each actor is started. Its behaviour is in the file of its name.
namespace troupe {

using DeviceActors = std::map<const Device*, DeviceActor>;

struct LocalNode {
  NodeActor actor;
  DeviceActors devices;
};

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

LocalNode spawn_node(caf::actor_system& system, const ServicesPtr& services);
/// `formed` ends when every session has taken its seat. Nobody may call a collective before.
GroupActor spawn_group(caf::actor_system& system, ServicesPtr services, int key,
                       std::vector<Invitation> invitations, ReplyPtr formed);
RemoteExecutorActor spawn_remote_executor(caf::actor_system& system, ServicesPtr services,
                                          ConnectRequest request);

DeviceActor spawn_device(caf::actor_system& system, ServicesPtr services, int threads);
/// Without a `client`, it is for this process.
SessionActor spawn_session(caf::actor_system& system, ServicesPtr services, DeviceActors devices,
                           Client client = {});
ExecutorActor spawn_executor(caf::actor_system& system, const ServicesPtr& services,
                             SessionActor session, const DeviceActors& devices,
                             const JobQueuePtr& queue);
StepActor spawn_step(caf::local_actor& parent, ServicesPtr services, SessionActor session,
                     DeviceActors devices);
MemberActor spawn_member(caf::local_actor& session, ServicesPtr services, Join join);
RendezvousActor spawn_rendezvous(caf::actor_system& system, ServicesPtr services);

}  // namespace troupe
