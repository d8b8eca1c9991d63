#include "actors/calls/session_handle.hpp"

#include "actors/support/actor.hpp"
#include "troupe/step_container.hpp"

namespace troupe {

SessionHandle::SessionHandle(WorkerEnvPtr its_env, SessionActor its_actor,
                             const Dispatcher::Options& options)
    : env(std::move(its_env)),
      dispatcher(env->placement({}), options),
      actor(std::move(its_actor)) {}

SessionHandle::SessionHandle(WorkerEnvPtr its_env, const NodeActor& node,
                             const Dispatcher::Options& options,
                             const SessionConfig& remote_sessions)
    : env(std::move(its_env)),
      dispatcher(env->placement({}), options),
      cluster(std::make_shared<Cluster>(env, remote_sessions)),
      context_actor(add_child(node, spawn_session(env, cluster))),
      actor(context_actor) {}

SharedRendezvousPtr open_rendezvous(const SessionHandle& session) {
  SharedRendezvousPtr opened(new SharedRendezvous{next_id(), session.actor},
                             [](const SharedRendezvous* dropped) {
                               send_async(dropped->session, ReleaseRendezvous{dropped->id});
                               delete dropped;
                             });
  send_inline(session.context_actor, OpenRendezvous{opened->id});
  return opened;
}

StepScope::StepScope(const SessionHandle& session)
    : container_(std::make_shared<StepContainer>()),
      step_(add_child(session.actor, spawn_step_scope(session.env, container_))) {}

StepScope::~StepScope() {
  // The step would empty it a moment later, but `end_step` promises to have done so.
  container_->clear();
  end_actor(step_, {Code::cancelled, "the step has ended"});
}

void StepScope::add_call(CallContext& context) const {
  context.parent = caf::actor_cast<caf::actor>(step_);
  context.container = {shared_from_this(), container_.get()};
}

}  // namespace troupe
