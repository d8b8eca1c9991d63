#include "runtime/core/call_options.hpp"

#include <utility>

#include "messages/support/fail.hpp"
#include "messages/support/simulator.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/core/executor_impl.hpp"

namespace troupe {
namespace {

void require_positive(Timeout timeout) {
  require(timeout.count() > 0, "a timeout must be positive, got {} s", timeout.count());
}

}  // namespace

TimePoint deadline_after(Timeout timeout) {
  require_positive(timeout);
  return current_time() +
         std::chrono::duration_cast<TimePoint::duration>(std::min<Timeout>(timeout, max_timeout));
}

ResolvedOptions ResolvedOptions::with(const CallOptions& options,
                                      const ContextImpl& context) const {
  ResolvedOptions merged = *this;
  if (!options.device.empty()) merged.device = options.device;
  merged.timeout = options.timeout.value_or(timeout);
  require_positive(merged.timeout);
  if (options.stop.stop_possible()) merged.stop = options.stop;
  merged.placement = options.placement.value_or(placement);
  merged.mirroring = options.mirroring.value_or(mirroring);
  if (options.executor != nullptr) {
    const auto& executor = Access::impl(*options.executor);
    require(executor.context.get() == &context, "the executor belongs to another context");
    merged.executor = executor.handle;
    merged.is_async = executor.mode == Executor::Mode::async;
  }
  if (options.rendezvous != nullptr) {
    require(&Access::context(*options.rendezvous)->node() == &context.node(),
            "the rendezvous belongs to another environment");
    merged.rendezvous = Access::shared(*options.rendezvous);
  }
  if (options.step_container) merged.container = options.step_container;
  return merged;
}

ScopeFrame::ScopeFrame(std::shared_ptr<ContextImpl> context, ResolvedOptions options)
    : context_(std::move(context)),
      options_(std::move(options)),
      outer_(std::exchange(innermost(), this)) {}

// Scopes that are members or optionals need not end in the reverse of their order.
ScopeFrame::~ScopeFrame() {
  for (ScopeFrame** link = &innermost(); *link != nullptr; link = &(*link)->outer_) {
    if (*link != this) continue;
    *link = outer_;
    return;
  }
}

ScopeFrame*& ScopeFrame::innermost() {
  thread_local ScopeFrame* frame = nullptr;
  return frame;
}

const ResolvedOptions& ScopeFrame::current(const ContextImpl& context) {
  for (const ScopeFrame* frame = innermost(); frame != nullptr; frame = frame->outer_) {
    if (frame->context_.get() == &context) return frame->options_;
  }
  return context.defaults();
}

const std::shared_ptr<ContextImpl>& ScopeFrame::innermost_context() {
  require(innermost() != nullptr,
          "no operand belongs to a context; make one with Context::tensor, or open a Scope");
  return innermost()->context_;
}

Scope::Scope(const Context& context, const CallOptions& options)
    : frame_(std::make_unique<ScopeFrame>(
          Access::context(context), ScopeFrame::current(*Access::context(context), options))) {}

Scope::~Scope() = default;

}  // namespace troupe
