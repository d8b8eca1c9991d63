#pragma once

#include "runtime/core/context_impl.hpp"

// Routes an API call to a trace, an executor or `launch`.
namespace troupe {

/// Collects the data of handles, and finds the one context that they belong to.
class Inputs {
 public:
  /// `context` may be null, and must outlive this. So must the handles.
  explicit Inputs(const ContextImplPtr* context = nullptr) : context_(context) {}
  Inputs(const ContextImplPtr* context, const Handles& handles);

  /// Throws InvalidArgument for an empty handle, or one of another context.
  void add(const TensorHandle& handle);
  void add(const HandleDataPtr& data) { data_.push_back(data); }

  /// If no handle has a context, the thread's innermost Scope decides.
  const ContextImplPtr& context() const {
    return context_ != nullptr ? *context_ : ScopeFrame::innermost_context();
  }
  std::span<const HandleDataPtr> data() const { return span_of(data_); }

 private:
  const ContextImplPtr* context_;
  HandleDataList data_;
};

/// A function's inputs, followed by its captures.
Inputs with_captures(const ContextImplPtr& context, const FunctionDef& function,
                     const Handles& handles);
EagerOperation call_of(const FunctionDef& function, const Inputs& inputs);
EagerOperation call_of(const OpDefinition& op, const Inputs& inputs, const Attributes& attributes);

/// The op that users may run under `name`, or null if there is none.
const OpDefinition* find_eager_op(std::string_view name);

/// What a name means with some attributes and inputs: an op, a function of the library, or the
/// function that does the work of an op such as While or PartitionedCall.
class ResolvedCall {
 public:
  /// Throws NotFound if `name` is neither an op nor a function. `attributes` must outlive this.
  ResolvedCall(const ContextImplPtr& context, std::string_view name, const Handles& inputs,
               const Attributes& attributes);
  /// For a caller that has looked the op up already. If `op` is null, `name` is a function's.
  ResolvedCall(ContextImpl& context, const OpDefinition* op, std::string_view name, Inputs inputs,
               const Attributes& attributes);
  ResolvedCall(FunctionDefPtr function, Inputs inputs);

  /// It borrows from this object. Its `outputs` is the number of results.
  EagerOperation operation() const {
    return function_ ? call_of(*function_, inputs_) : call_of(*op_, inputs_, *attributes_);
  }

 private:
  void resolve_function(ContextImpl& context, std::string_view name);

  const OpDefinition* op_ = nullptr;
  const Attributes* attributes_ = nullptr;
  FunctionDefPtr function_;
  Inputs inputs_;
};

/// Gives `operation` the device and the policy of `options`, and whether the context collects
/// metadata.
void apply_options(const ContextImpl& context, const ResolvedOptions& options,
                   EagerOperation& operation);
/// `ContextImpl::new_call`, with the context's rendezvous for a Send or a Recv that has none.
CallContext context_for(const ContextImpl& context, const ResolvedOptions& options,
                        const EagerOperation& operation);

/// Launches a call whose inputs are ready, computes for it, and throws if it fails.
void launch_and_wait(const ContextImpl& context, const ResolvedOptions& options,
                     const EagerOperation& operation, const HandleDataList& outputs);

/// Records, queues or runs `operation`, as `options` say.
HandleDataList execute(const ContextImpl& context, const ResolvedOptions& options,
                       EagerOperation operation);

Handles execute_op(const ContextImplPtr& context, const ResolvedOptions& options,
                   const OpDefinition& op, const Handles& inputs, const Attributes& attributes);

/// Waits until the handle's op has ended, well or not. Throws at the timeout or the stop token.
void wait_until_ready(const HandleData& handle, const ResolvedOptions& options);

Handles to_handles(const ContextImplPtr& context, HandleDataList data);

}  // namespace troupe
