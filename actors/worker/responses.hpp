#pragma once

#include "actors/calls/executor_handle.hpp"
#include "actors/rpc/packet_batch.hpp"
#include "troupe_rpc.pb.h"

// The responses that a node sends to its client.
namespace troupe {

using ResponseWriter = BatchWriter<schema::ResponseBatch>;

struct Response {
  schema::Response message;
  std::vector<Tensor> tensors;
};

schema::Response response_to(CallId request, const Status& status = {});

/// Adds a handle's type and device to `response`.
void add_output(const HandleData& handle, const Devices& devices, schema::Response& response);

/// A call that has been launched, with all that its response is made of.
struct PendingResponse {
  /// The call must have ended.
  Response build(const Devices& devices) const;

  CallId request = 0;
  Future<> done;
  HandleDataList outputs;
  bool fetches_outputs = false;
  std::shared_ptr<MetadataCollector> collector;
  /// Null unless the call was queued on an executor.
  ExecutorHandlePtr executor;
  DrainGate::Hold hold;
};

}  // namespace troupe
