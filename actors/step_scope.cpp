#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"
#include "troupe/step_container.hpp"

namespace troupe {
namespace {

/// The step of a `start_step` scope. It owns the scope's container, and empties it when it exits.
/// The calls within the scope monitor it, here and on nodes, and so end with it.
class StepScopeState final : public ActorState<StepScopeActor> {
 public:
  static constexpr const char* name = "troupe.step";

  StepScopeState(Self self, WorkerEnvPtr env, std::shared_ptr<StepContainer> container)
      : ActorState(self, std::move(env)), container_(std::move(container)) {}

  Behavior behavior() {
    return {[this](const Cancel& cancel) { quit(cancel.reason); }};
  }

 private:
  Summary summary() const override {
    return {.state = fmt::format("scope, objects: {}", container_->size()), .is_idle = true};
  }

  bool handle_admin(const ActorMessage& message) override {
    if (message.kind != ActorMessage::Kind::cancel) return false;
    quit(stopped_status());
    return true;
  }

  void on_exit(const Status& /*reason*/) override { container_->clear(); }

  std::shared_ptr<StepContainer> container_;
};

}  // namespace

StepScopeActor spawn_step_scope(const WorkerEnvPtr& env, std::shared_ptr<StepContainer> container) {
  return spawn_actor<StepScopeState, caf::lazy_init>(env, std::move(container));
}

}  // namespace troupe
