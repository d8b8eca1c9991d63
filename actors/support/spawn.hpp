#pragma once

#include "actors/support/worker_env.hpp"
#include "messages/protocols/coordinator.hpp"
#include "messages/protocols/executor.hpp"
#include "messages/protocols/node.hpp"

// How each actor is started. Its behaviour is in the file of its name, one folder up.
namespace troupe {

class Cluster;
class ExecutorHandle;
class MemberStatus;
class RemoteTask;
struct JobConfig;
struct SessionHandle;

/// A future member of a group, and the session that is to start it.
struct MemberInvite {
  MemberInfo info;
  Accepts<JoinGroup> session;
  /// As in JoinGroup.
  std::string device;
};

struct ConnectOptions {
  SessionConfig config;
  /// How often the lease is renewed. 0 is never.
  TimePoint::duration renewal{};
  TimePoint deadline;
};

/// Also starts the devices' actors, and lists them in `env`.
NodeActor spawn_node(const std::shared_ptr<WorkerEnv>& env);
DeviceActor spawn_device(const WorkerEnvPtr& env, const Device& device);
/// As in "GPU:0".
std::string short_name(const Device& device);

ContextSessionActor spawn_session(const WorkerEnvPtr& env, std::shared_ptr<const Cluster> cluster);
WorkerSessionActor spawn_worker_session(const WorkerEnvPtr& env, OpenSession request);
/// `connected` is set when the session on the node is open.
RemoteExecutorActor spawn_remote_executor(const WorkerEnvPtr& env, SessionActor session,
                                          std::shared_ptr<RemoteTask> task, ConnectOptions options,
                                          Promise<> connected);
ExecutorActor spawn_executor(std::shared_ptr<const SessionHandle> session,
                             std::shared_ptr<ExecutorHandle> handle);

StepActor spawn_step(const WorkerEnvPtr& env, SessionActor session);
/// The step begins with its first PartsPrepared.
DistributedStepActor spawn_distributed_step(const WorkerEnvPtr& env, ContextSessionActor session,
                                            std::shared_ptr<DistributedCall> call);
StepScopeActor spawn_step_scope(const WorkerEnvPtr& env, std::shared_ptr<StepContainer> container);
RendezvousActor spawn_rendezvous(const WorkerEnvPtr& env);

/// `formed` is set when every invited session has joined. Nobody may call a collective before.
GroupActor spawn_group(const WorkerEnvPtr& env, int key, std::vector<MemberInvite> invites,
                       Promise<> formed);
/// A group whose members join by themselves.
GroupActor spawn_open_group(const WorkerEnvPtr& env, int key, int size);
/// `status` may be null.
MemberActor spawn_member(const WorkerEnvPtr& env, JoinGroup join,
                         std::shared_ptr<MemberStatus> status);

/// The trainer runs its steps in `session`, and ends that when it exits. Without a `host`, it is
/// sent its rows, and does not outlive its coordinator for long.
TrainerActor spawn_trainer(const WorkerEnvPtr& env, SessionActor session,
                           std::shared_ptr<TrainerHost> host);
JobCoordinatorActor spawn_coordinator(const WorkerEnvPtr& env, JobConfig config);

/// One attempt to reach a worker's trainer.
struct TrainerTarget {
  /// What reports call the worker.
  std::string name;
  Address address;
  /// Set instead of the address if the worker is in this process.
  RemoteNode local_node;
  OpenTrainer request;
  TimePoint deadline;
};
RemoteTrainerActor spawn_remote_trainer(const WorkerEnvPtr& env, JobCoordinatorActor coordinator,
                                        TrainerTarget target);

}  // namespace troupe
