#pragma once

#include "actors/calls/session_handle.hpp"

// The one way to run a call, whether it is an op, a function or a model's signature, here or on
// nodes.
namespace troupe {

/// An op that runs inline needs no context, and making one would cost a good part of its time.
using ContextFactory = FunctionRef<CallContext()>;

/// The requests that an executor sends to one node without waiting for each. An executor on the
/// node runs them in order.
struct RemotePipeline {
  explicit RemotePipeline(RemoteTaskPtr task)
      : executor(std::make_shared<RemoteRef>(std::move(task))) {}

  RemoteRefPtr executor;
  std::vector<RpcRequestPtr> unsent;
};

/// Starts a call now, and fills `outputs` before the future is ready. It may compile, and so is not
/// for a handler. It throws, and has started nothing, if the call cannot be made.
///
/// A call in this process runs inline if it is inexpensive, and otherwise gets a step. A call on
/// one node becomes a request, which joins `pipeline` if there is one. Any other call gets a
/// distributed step. The inputs must be ready, or be outputs of earlier requests of the pipeline.
Future<> launch(const SessionHandle& session, const EagerOperation& operation,
                const HandleDataList& outputs, ContextFactory make_context,
                RemotePipeline* pipeline = nullptr);

/// Whether `operation` may involve another process, by its device, its inputs or its transfers.
bool may_be_remote(const SessionHandle& session, const EagerOperation& operation);

/// The node that can run all of `operation` with the inputs that it has or that a request can
/// carry, or null. A pending input counts as being on the node that computes it.
RemoteTaskPtr single_task_of(const SessionHandle& session, const EagerOperation& operation);

}  // namespace troupe
