#pragma once

#include "actors/eager/dispatcher.hpp"
#include "actors/rpc/cluster.hpp"

namespace troupe {

/// What a thread needs to launch a session's calls. It does not own the application's context, so
/// Troupe's own threads may hold it.
struct SessionHandle : std::enable_shared_from_this<SessionHandle> {
  /// For the session of a client in another process.
  SessionHandle(WorkerEnvPtr its_env, SessionActor its_actor, const Dispatcher::Options& options);
  /// Starts the session of a context in this process, as a child of `node`.
  SessionHandle(WorkerEnvPtr its_env, const NodeActor& node, const Dispatcher::Options& options,
                const SessionConfig& remote_sessions);

  const WorkerEnvPtr env;
  const Dispatcher dispatcher;
  /// Null in the session of a client, which has no nodes of its own. So is `context_actor`.
  const std::shared_ptr<Cluster> cluster;
  const ContextSessionActor context_actor;
  const SessionActor actor;
};

using SessionHandlePtr = std::shared_ptr<const SessionHandle>;

/// A rendezvous that outlives single calls. Rendezvous with the same id in the sessions of one
/// cluster act as one.
struct SharedRendezvous {
  std::uint64_t id = 0;
  SessionActor session;
  mutable Mirrors mirrors;
};

using SharedRendezvousPtr = std::shared_ptr<const SharedRendezvous>;

/// The rendezvous ends when the last copy of the result is dropped.
SharedRendezvousPtr open_rendezvous(const SessionHandle& session);

/// Owns the step of a `start_step` scope. The scope's calls share that ownership, so the step ends,
/// and its container is emptied, once the scope and all its calls have ended.
class StepScope : public std::enable_shared_from_this<StepScope> {
 public:
  explicit StepScope(const SessionHandle& session);
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;
  ~StepScope();

  const std::shared_ptr<StepContainer>& container() const { return container_; }
  /// Makes a call a child of the scope's step, and gives it the container.
  void add_call(CallContext& context) const;

 private:
  std::shared_ptr<StepContainer> container_;
  StepScopeActor step_;
};

}  // namespace troupe
