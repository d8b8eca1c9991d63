#pragma once

#include <nccl.h>

namespace troupe::cuda {

/// The entry points of NCCL that Troupe uses.
struct Nccl {
  decltype(&ncclGetUniqueId) make_id;
  decltype(&ncclCommInitRankConfig) create;
  decltype(&ncclCommGetAsyncError) get_state;
  decltype(&ncclCommAbort) abort;
  decltype(&ncclGetErrorString) describe;
  decltype(&ncclGetLastError) last_error;
  decltype(&ncclAllReduce) all_reduce;
  decltype(&ncclBroadcast) broadcast;
  decltype(&ncclAllGather) all_gather;
  decltype(&ncclReduceScatter) reduce_scatter;
  decltype(&ncclSend) send;
  decltype(&ncclRecv) receive;
  decltype(&ncclGroupStart) start_group;
  decltype(&ncclGroupEnd) end_group;

  /// Throws FailedPrecondition if the library cannot be loaded, or is too old.
  static const Nccl& get();
};

/// Throws, naming `action`, unless `result` is success or says that the call is in progress.
void check(ncclResult_t result, const char* action);

}  // namespace troupe::cuda
