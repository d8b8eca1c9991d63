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

class Peer;
class MemberStatus;

using DeviceActors = std::map<const Device*, DeviceActor>;

struct LocalNode {
  NodeActor actor;
  DeviceActors devices;
};

/// A seat, and the session that is to take it.
struct MemberInvite {
  MemberInfo info;
  RemoteSession session;
  /// As in JoinGroup.
  std::string device;
};

struct ConnectRequest {
  std::shared_ptr<Peer> peer;
  SessionTerms terms;
  /// How often the lease is renewed. 0 is never.
  Deadline::duration renewal{};
  Deadline deadline;
  ReplyPtr reply;
};

LocalNode spawn_node(caf::actor_system& system, const ServicesPtr& services);
/// `formed` ends when every session has taken its seat. Nobody may call a collective before.
GroupActor spawn_group(caf::actor_system& system, ServicesPtr services, int key,
                       std::vector<MemberInvite> invites, ReplyPtr formed);
/// For members that come by themselves.
GroupActor spawn_open_group(caf::actor_system& system, ServicesPtr services, int key, int size);
RemoteExecutorActor spawn_remote_executor(caf::actor_system& system, ServicesPtr services,
                                          ConnectRequest request);

/// As in "GPU:0".
std::string short_name(const Device& device);
DeviceActor spawn_device(caf::actor_system& system, ServicesPtr services, const Device& device);
SessionActor spawn_session(caf::actor_system& system, ServicesPtr services, DeviceActors devices);
/// Starts a session for a client in another process, and the desk that serves it.
DeskActor spawn_desk(caf::actor_system& system, ServicesPtr services, DeviceActors devices,
                     OpenRemoteSession request);
ExecutorActor spawn_executor(caf::actor_system& system, const ServicesPtr& services,
                             SessionActor session, const DeviceActors& devices,
                             const JobQueuePtr& queue);
StepActor spawn_step(caf::local_actor& parent, ServicesPtr services, SessionActor session,
                     DeviceActors devices);
/// `status` may be null.
MemberActor spawn_member(caf::actor_system& system, ServicesPtr services, JoinGroup join,
                         std::shared_ptr<MemberStatus> status);
RendezvousActor spawn_rendezvous(caf::actor_system& system, ServicesPtr services);

}  // namespace troupe
