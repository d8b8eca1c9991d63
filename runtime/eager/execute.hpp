#pragma once

#include "runtime/context_core.hpp"
#include "runtime/eager/request.hpp"

// The way from the API to a trace, a queue or a step.
namespace troupe {

using CorePtr = std::shared_ptr<ContextCore>;

/// Collects the slots of handles, and finds the one context that they belong to.
class Inputs {
 public:
  /// `core` may be null, and must outlive this. So must the handles.
  explicit Inputs(const CorePtr* core = nullptr) : core_(core) {}
  Inputs(const CorePtr* core, const Handles& handles);

  /// Throws InvalidArgument for an empty handle, or one of another context.
  void add(const TensorHandle& handle);
  void add(const SlotPtr& slot) { slots_.push_back(slot); }

  /// The thread's innermost Scope decides if no handle has.
  const CorePtr& core() const { return core_ != nullptr ? *core_ : Frame::innermost_context(); }
  std::span<const SlotPtr> slots() const { return span_of(slots_); }

 private:
  const CorePtr* core_;
  Slots slots_;
};

/// Records, queues or runs `request`, as `settings` say. Its device is theirs unless it has one.
/// `function` owns the request's function, if it has one.
Slots execute(ContextCore& core, const Settings& settings, Request request,
              const DefinitionPtr& function = {});

Handles execute_op(const CorePtr& core, const Settings& settings, const OpDefinition& op,
                   const Handles& inputs, const Attributes& attributes);

Handles to_handles(const CorePtr& core, Slots slots);

}  // namespace troupe
