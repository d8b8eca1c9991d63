#include "actors/session.hpp"

#include "actors/calls/distributed_call.hpp"

namespace troupe {
namespace {

/// The session of a context in this process. It also starts the parts of distributed calls, and
/// links the nodes that those need linked.
class ContextSession final : public SessionState<ContextSessionActor> {
 public:
  ContextSession(Self self, WorkerEnvPtr env, std::shared_ptr<const Cluster> cluster)
      : SessionState(self, std::move(env), std::string(local_task)), cluster_(std::move(cluster)) {}

  Behavior behavior() {
    return behavior_with(
        [this](const StartParts& request) { start_parts(*request.phase, request.step); },
        [this](const OpenRendezvous& open) { rendezvous_table().open(open.id); },
        [this](const AbortRendezvous& abort) { rendezvous_table().abort(abort.id, abort.reason); });
  }

 private:
  bool is_in_cluster() const override { return cluster_->is_used(); }

  LinkPtr link_to(const std::string& task) const override {
    const RemoteTaskPtr remote = cluster_->find(task);
    return remote ? remote->link() : nullptr;
  }

  void start_parts(CallPhase& phase, const DistributedStepActor& step) {
    const Status refusal = catch_status([&] {
      if (!phase.rendezvous) return;
      send(step, DependOn{.actor = caf::actor_cast<caf::actor>(rendezvous(phase.rendezvous->id))});
    });
    if (!refusal.ok()) {
      for (const RpcRequestPtr& request : phase.requests) request->context.done.set_status(refusal);
      if (phase.local_call) phase.local_call->result.set_status(refusal);
      return;
    }
    for (const TaskPair& pair : phase.links) send(step, DependOn{.link = link_between(pair)});
    for (RpcRequestPtr& request : phase.requests) {
      const RemoteTaskPtr task = request->task;
      task->send(std::vector{std::exchange(request, {})});
    }
    if (phase.local_call) start(std::move(*phase.local_call));
  }

  /// The future fails when the link is lost.
  Future<> link_between(const TaskPair& pair) {
    const auto found = links_.find(pair);
    if (found != links_.end() && !found->second.is_ready()) return found->second;
    std::erase_if(links_, [](const auto& link) { return link.second.is_ready(); });
    return links_[pair] = connect_peers(pair.first, pair.second);
  }

  Summary summary() const override {
    return {running_calls() == 0 ? "idle" : "calling", running_calls(), running_calls() == 0};
  }

  std::shared_ptr<const Cluster> cluster_;
  std::map<TaskPair, Future<>> links_;
};

}  // namespace

ContextSessionActor spawn_session(const WorkerEnvPtr& env, std::shared_ptr<const Cluster> cluster) {
  return spawn_actor<ContextSession>(env, std::move(cluster));
}

}  // namespace troupe
