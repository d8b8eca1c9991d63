#include "actors/calls/requests.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/core/executor_impl.hpp"

namespace troupe {

Executor::Impl::Impl(ContextImplPtr its_context, Mode its_mode)
    : context(std::move(its_context)), mode(its_mode), handle(context->open_executor(mode)) {}

Executor::Executor(const Context& context, Mode mode)
    : impl_(std::make_shared<const Impl>(Access::context(context), mode)) {}

Executor::Mode Executor::mode() const {
  return impl_->mode;
}

void Executor::sync(const CallOptions& options) const {
  const ResolvedOptions resolved = ScopeFrame::current(*impl_->context, options);
  throw_if_failed(wait_for(impl_->handle->submit(
      QueuedCall::Kind::sync, new_context(deadline_after(resolved.timeout), resolved.stop))));
}

void Executor::shut_down(const CallOptions& options) const {
  impl_->handle->shut_down();
  sync(options);
}

}  // namespace troupe
