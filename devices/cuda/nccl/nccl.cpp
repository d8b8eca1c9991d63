#include "devices/cuda/nccl/nccl.hpp"

#include "devices/cuda/runtime/shared_library.hpp"

namespace troupe::cuda {
namespace {

// Within a process, earlier releases may reach into a peer's tensors, which its pool forbids.
constexpr int oldest_version = NCCL_VERSION(2, 23, 0);

Nccl load_nccl() {
  const SharedLibrary library("nccl", NCCL_MAJOR);
  decltype(&ncclGetVersion) get_version = nullptr;
  library.bind(get_version, "ncclGetVersion");
  if (int version = 0; get_version(&version) != ncclSuccess || version < oldest_version) {
    fail(Code::failed_precondition, "NCCL has the version {}, but {} is needed", version,
         oldest_version);
  }
  Nccl api{};
  library.bind(api.make_id, "ncclGetUniqueId");
  library.bind(api.create, "ncclCommInitRankConfig");
  library.bind(api.get_state, "ncclCommGetAsyncError");
  library.bind(api.abort, "ncclCommAbort");
  library.bind(api.describe, "ncclGetErrorString");
  library.bind(api.last_error, "ncclGetLastError");
  library.bind(api.all_reduce, "ncclAllReduce");
  library.bind(api.broadcast, "ncclBroadcast");
  library.bind(api.all_gather, "ncclAllGather");
  library.bind(api.reduce_scatter, "ncclReduceScatter");
  library.bind(api.send, "ncclSend");
  library.bind(api.receive, "ncclRecv");
  library.bind(api.start_group, "ncclGroupStart");
  library.bind(api.end_group, "ncclGroupEnd");
  return api;
}

}  // namespace

const Nccl& Nccl::get() {
  static const Nccl api = load_nccl();
  return api;
}

void check(ncclResult_t result, const char* action) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  // A peer that dies during a handshake can cause any of the other errors, so those are retryable.
  const bool would_recur = result == ncclInvalidArgument || result == ncclInvalidUsage;
  const Nccl& api = Nccl::get();
  const std::string_view detail = api.last_error(nullptr);
  fail(would_recur ? Code::internal : Code::unavailable, "NCCL could not {}: {}{}{}", action,
       api.describe(result), detail.empty() ? "" : "; its last complaint was: ", detail);
}

}  // namespace troupe::cuda
