#pragma once

#include "actors/calls/session_handle.hpp"
#include "actors/rpc/rpc_request.hpp"
#include "messages/graph/module.hpp"

// The requests that a client sends, and how it handles their responses.
namespace troupe {

/// A context with a new id and a new promise.
CallContext new_context(TimePoint deadline, std::stop_token stop = {});

/// Runs `operation`, whose inputs must be on that node or in this process. Each output gets its
/// remote tensor now, so that later requests can name it, and is filled by the response.
RpcRequestPtr run_request(const RemoteTaskPtr& task, const EagerOperation& operation,
                          const HandleDataList& outputs, CallContext context);

/// Copies a remote tensor's value into `copy`.
RpcRequestPtr get_tensor_request(const RemoteRefPtr& tensor, HandleDataPtr copy,
                                 CallContext context);

/// Makes the node keep its side of `rendezvous` for as long as `rendezvous` exists.
void share_rendezvous(const RemoteTaskPtr& task, const SharedRendezvous& rendezvous);

/// Links two nodes. The future fails when the link is lost.
Future<> connect_peers(const RemoteTaskPtr& one, const RemoteTaskPtr& other);

// Each function below sends a request, and waits for its response.

/// `request` must be the only reference, because a request to a lost task fails when it is
/// destroyed.
void send_and_wait(RpcRequestPtr request);

HandleDataPtr put_tensor(const RemoteTaskPtr& task, const Tensor& value, const DeviceName& device,
                         bool is_variable, CallContext context);
void register_function(const RemoteTaskPtr& task, const FunctionDef& function, CallContext context);
/// Sends only the blobs that the node's cache lacks.
RemoteRefPtr load_model(const RemoteTaskPtr& task, const Module& module, const DeviceName& device,
                        TimePoint deadline);
HandleDataPtr find_variable(const RemoteRefPtr& model, const std::string& name, TimePoint deadline);
VariableValues read_variables(const RemoteRefPtr& model, TimePoint deadline);

}  // namespace troupe
