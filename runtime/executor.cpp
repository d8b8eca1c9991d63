#include "actors/waiting_caller.hpp"
#include "runtime/context_core.hpp"
#include "runtime/executor_parts.hpp"
#include "runtime/internals.hpp"

namespace troupe {

Executor::Parts::Parts(std::shared_ptr<ContextCore> context, Mode its_mode)
    : core(std::move(context)), mode(its_mode), queue(core->open_queue(mode)) {}

Executor::Executor(const Context& context, Mode mode)
    : parts_(std::make_shared<const Parts>(Internals::core(context), mode)) {}

Executor::Mode Executor::mode() const {
  return parts_->mode;
}

void Executor::sync(const CallOptions& options) const {
  const Settings settings = Frame::current(*parts_->core, options);
  const auto caller = std::make_shared<WaitingCaller>();
  JobPtr barrier = barrier_job(Job::Kind::report, deadline_after(settings.timeout), settings.stop,
                               caller->reply());
  parts_->queue->push(barrier);
  caller->wait();
}

void Executor::shut_down(const CallOptions& options) const {
  parts_->queue->shut_down();
  sync(options);
}

}  // namespace troupe
