#include "runtime/settings.hpp"

#include <utility>

#include "messages/fail.hpp"
#include "runtime/context_core.hpp"
#include "runtime/executor_parts.hpp"
#include "runtime/internals.hpp"

namespace troupe {
namespace {

void require_positive(Timeout timeout) {
  require(timeout.count() > 0, "a timeout must be positive, got {} s", timeout.count());
}

}  // namespace

Deadline deadline_after(Timeout timeout) {
  require_positive(timeout);
  return Deadline::clock::now() +
         std::chrono::duration_cast<Deadline::duration>(std::min<Timeout>(timeout, max_timeout));
}

Settings Settings::with(const CallOptions& options, const ContextCore& core) const {
  Settings merged = *this;
  if (!options.device.empty()) merged.device = options.device;
  merged.timeout = options.timeout.value_or(timeout);
  require_positive(merged.timeout);
  if (options.stop.stop_possible()) merged.stop = options.stop;
  merged.placement = options.placement.value_or(placement);
  merged.mirroring = options.mirroring.value_or(mirroring);
  if (options.executor != nullptr) {
    const auto& executor = Internals::parts(*options.executor);
    require(executor.core.get() == &core, "the executor belongs to another context");
    merged.queue = executor.queue;
    merged.is_async = executor.mode == Executor::Mode::async;
  }
  if (options.rendezvous != nullptr) {
    require(&Internals::core(*options.rendezvous)->host() == &core.host(),
            "the rendezvous belongs to another environment");
    merged.rendezvous = Internals::shared(*options.rendezvous);
  }
  if (options.step_container) merged.container = options.step_container;
  return merged;
}

Frame::Frame(std::shared_ptr<ContextCore> core, Settings settings)
    : core_(std::move(core)),
      settings_(std::move(settings)),
      outer_(std::exchange(innermost(), this)) {}

// Scopes that are members or optionals need not end in the reverse of their order.
Frame::~Frame() {
  for (Frame** link = &innermost(); *link != nullptr; link = &(*link)->outer_) {
    if (*link != this) continue;
    *link = outer_;
    return;
  }
}

Frame*& Frame::innermost() {
  thread_local Frame* frame = nullptr;
  return frame;
}

const Settings& Frame::current(const ContextCore& core) {
  for (const Frame* frame = innermost(); frame != nullptr; frame = frame->outer_) {
    if (frame->core_.get() == &core) return frame->settings_;
  }
  return core.defaults();
}

const std::shared_ptr<ContextCore>& Frame::innermost_context() {
  require(innermost() != nullptr,
          "no operand belongs to a context; make one with Context::tensor, or open a Scope");
  return innermost()->core_;
}

Scope::Scope(const Context& context, const CallOptions& options)
    : frame_(std::make_unique<Frame>(Internals::core(context),
                                     Frame::current(*Internals::core(context), options))) {}

Scope::~Scope() = default;

}  // namespace troupe
