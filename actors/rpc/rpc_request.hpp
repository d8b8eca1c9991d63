#pragma once

#include <boost/container/small_vector.hpp>

#include "actors/rpc/remote_ref.hpp"
#include "actors/rpc/remote_task.hpp"
#include "troupe_rpc.pb.h"

namespace troupe {

/// A request to a node, from when it is made until its response has come.
struct RpcRequest {
  /// Only the context's id, deadline, stop token, promise, parent and coordinator matter here.
  RpcRequest(RemoteTaskPtr its_task, CallContext its_context)
      : task(std::move(its_task)), context(std::move(its_context)) {}
  RpcRequest(const RpcRequest&) = delete;
  RpcRequest& operator=(const RpcRequest&) = delete;
  /// A request that its remote executor has dropped fails with the reason for that actor's exit.
  ~RpcRequest() {
    if (context.done && task->is_lost()) context.done.set_status(task->loss());
  }

  /// Makes `object` name `ref`, whose release then cannot overtake this request.
  void refer_to(RemoteRefPtr ref, schema::ObjectId& object) {
    object.set_id(ref->id);
    object.set_index(ref->index);
    operands.push_back(std::move(ref));
  }

  RemoteTaskPtr task;
  CallContext context;
  /// The remote executor fills in the id, the timeout and the releases.
  schema::Request message;
  /// The tensors must be in host memory.
  std::vector<Tensor> tensors;
  boost::container::small_vector<RemoteRefPtr, 2> operands;
  /// Gets a successful response before the promise is set. If it throws, the request fails.
  std::function<void(const schema::Response&, std::vector<Tensor>)> on_response;
};

}  // namespace troupe
