// The part of NCCL that Troupe calls, for non-blocking communicators. Ranks may be in different
// processes: they leave their data in a folder, which the unique id names. A breach of NCCL's rules
// ends the process. When a rank aborts, its peers finish with garbage, and when it dies they hang.
//
// With TROUPE_EMULATED_NCCL=fail:N or hang:N, that happens to the process's Nth collective.

#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "tests/devices/cuda/emulator/nccl_arithmetic.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"

namespace fs = std::filesystem;

struct ncclComm {
  fs::path folder;
  int rank = 0;
  int size = 0;
  int gpu = 0;
  std::thread::id thread = std::this_thread::get_id();
  /// Round 0 is the initial connection.
  int round_number = 0;
  /// What is in progress. Each poll tries it, until it returns true.
  std::function<bool()> pending;
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> is_aborted = false;
};

namespace troupe::emulator {
namespace {

using Parts = std::vector<std::string>;

void insist(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "emulated NCCL: %s\n", rule);
  std::abort();
}

void check_use(ncclComm_t comm) {
  insist(comm != nullptr && !comm->is_aborted, "the communicator has been aborted");
  insist(comm->thread == std::this_thread::get_id(), "another thread may be inside NCCL");
}

fs::path file_of(const ncclComm& comm, int round_number, int rank) {
  return comm.folder / (std::to_string(round_number) + "." + std::to_string(rank));
}

/// Fails silently once a rank has aborted, which takes the folder away.
void post(const ncclComm& comm, int round_number, const std::string& terms, std::string_view data) {
  const fs::path draft = file_of(comm, -1, comm.rank);
  std::ofstream(draft) << terms << '\n' << data;
  std::error_code ignored;
  fs::rename(draft, file_of(comm, round_number, comm.rank), ignored);
  fs::remove(file_of(comm, round_number - 2, comm.rank), ignored);
}

/// Nothing until all ranks have posted.
std::optional<Parts> collect(const ncclComm& comm, int round_number, const std::string& terms) {
  Parts parts;
  for (int rank = 0; rank < comm.size; ++rank) {
    std::ifstream file(file_of(comm, round_number, rank));
    std::string theirs;
    if (!std::getline(file, theirs)) return {};
    insist(theirs == terms, "ranks must make the same calls in the same order");
    parts.push_back((std::ostringstream() << file.rdbuf()).str());
  }
  return parts;
}

/// What a kernel does.
struct Exchange {
  std::string terms;
  std::function<std::string()> read;
  std::function<void(const Parts&)> write;
  std::function<void()> garble;
};

ncclResult_t launch(ncclComm_t comm, cudaStream_t stream, Exchange exchange) {
  check_use(comm);
  insist(!comm->pending && comm->error == ncclSuccess, "the communicator is not ready");
  insist(stream != nullptr, "the default stream would hold up the whole GPU");
  int gpu = -1;
  insist(cudaGetDevice(&gpu) == cudaSuccess && gpu == comm->gpu, "another GPU is current");
  static std::atomic<int> launches = 0;
  const std::string number = std::to_string(++launches);
  const char* setting = secure_getenv("TROUPE_EMULATED_NCCL");
  const std::string fault = setting != nullptr ? setting : "";
  auto kernel = [comm, round_number = ++comm->round_number, exchange = std::move(exchange),
                 has_posted = false, fails = fault == "fail:" + number,
                 hangs = fault == "hang:" + number]() mutable {
    if (fails) comm->error = ncclSystemError;
    if (fails || comm->is_aborted || !fs::exists(comm->folder)) return exchange.garble(), true;
    if (hangs) return false;
    if (!std::exchange(has_posted, true))
      post(*comm, round_number, exchange.terms, exchange.read());
    const std::optional<Parts> parts = collect(*comm, round_number, exchange.terms);
    if (parts) exchange.write(*parts);
    return parts.has_value();
  };
  // The kernel gets into its stream only while the communicator is in progress.
  comm->pending = [stream, kernel = std::move(kernel), polls = 0]() mutable {
    if (++polls == 2) enqueue_until(stream, kernel);
    return polls == 2;
  };
  return ncclInProgress;
}

/// For a call that reads `in` bytes, and writes the `out` bytes that `combine` makes of all ranks'.
Exchange exchange_of(std::string terms, const void* source, std::size_t in, void* target,
                     std::size_t out, const std::function<std::string(const Parts&)>& combine) {
  insist(source != nullptr && target != nullptr, "a buffer is null");
  return {std::move(terms) + " " + std::to_string(out),
          [=] { return std::string(static_cast<const char*>(source), in); },
          [=](const Parts& parts) { std::memcpy(target, combine(parts).data(), out); },
          [=] { std::memset(target, 0xff, out); }};
}

/// Reduces `blocks` times `count` elements, and keeps the one at `block`.
ncclResult_t reduce_blocks(const void* source, void* target, std::size_t count, int blocks,
                           int block, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  const std::size_t bytes = count * width_of(type);
  const std::string terms =
      "reduce " + std::to_string(blocks) + " " + std::to_string(type) + " " + std::to_string(op);
  return launch(comm, stream,
                exchange_of(terms, source, bytes * blocks, target, bytes, [=](const Parts& parts) {
                  return reduce(parts, type, op).substr(bytes * block);
                }));
}

/// The sends and receives between ncclGroupStart and ncclGroupEnd.
struct Swap {
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  std::size_t bytes = 0;
  std::vector<const char*> sources;
  std::vector<void*> targets;
};

std::optional<Swap>& open_group() {
  thread_local std::optional<Swap> group;
  return group;
}

Swap& swap_for(ncclComm_t comm, cudaStream_t stream, std::size_t bytes) {
  check_use(comm);
  insist(open_group().has_value(), "sends and receives outside a group block each other");
  Swap& swap = open_group().value();
  if (swap.comm == nullptr) swap = {comm, stream, bytes};
  insist(swap.comm == comm && swap.stream == stream && swap.bytes == bytes, "an uneven group");
  swap.sources.resize(comm->size);
  swap.targets.resize(comm->size);
  return swap;
}

std::string identity_of(int gpu) {
  const char* host = secure_getenv("NCCL_HOSTID");
  std::string bus(32, ' ');
  cudaDeviceGetPCIBusId(bus.data(), static_cast<int>(bus.size()), gpu);
  return (host != nullptr ? host : "") + bus;
}

}  // namespace
}  // namespace troupe::emulator

using namespace troupe::emulator;

// clang-format off
ncclResult_t ncclGetVersion(int* version) { return *version = NCCL_VERSION_CODE, ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t) { return "an emulated error"; }
const char* ncclGetLastError(ncclComm_t) { return ""; }
// clang-format on

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  *uniqueId = {};
  std::ranges::copy(std::string_view("troupe-nccl-XXXXXX"), std::begin(uniqueId->internal));
  std::string folder = fs::temp_directory_path() / std::data(uniqueId->internal);
  if (mkdtemp(folder.data()) == nullptr) return ncclSystemError;
  std::ranges::copy(fs::path(folder).filename().string(), std::begin(uniqueId->internal));
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t* config) {
  insist(config != nullptr && config->magic == 0xcafebeef && config->size == sizeof *config,
         "the configuration is not initialised");
  insist(config->blocking == 0, "a blocking communicator may hang for ever");
  insist(rank >= 0 && rank < nranks, "the rank is out of range");
  const std::string_view name = std::data(commId.internal);
  insist(name.starts_with("troupe-nccl-"), "the id is not from ncclGetUniqueId");
  // Communicators are never freed, so that a use after an abort is detected.
  static std::mutex mutex;
  static std::list<ncclComm> all;
  const std::scoped_lock lock(mutex);
  ncclComm* own = *comm = &all.emplace_back(fs::temp_directory_path() / name, rank, nranks);
  cudaGetDevice(&own->gpu);
  const std::string terms = "meet " + std::to_string(nranks);
  post(*own, 0, terms, identity_of(own->gpu));
  own->pending = [own, terms] {
    const std::optional<Parts> gpus = collect(*own, 0, terms);
    if (gpus && std::set(gpus->begin(), gpus->end()).size() < gpus->size()) {
      own->error = ncclInvalidUsage;
    }
    return gpus.has_value();
  };
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  check_use(comm);
  if (comm->pending && comm->pending()) comm->pending = {};
  *asyncError = comm->pending ? ncclInProgress : comm->error.load();
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  check_use(comm);
  comm->is_aborted = true;
  const fs::path moved = comm->folder.string() + "-aborted";
  std::error_code ignored;
  fs::rename(comm->folder, moved, ignored);
  fs::remove_all(moved, ignored);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return reduce_blocks(sendbuff, recvbuff, count, 1, 0, datatype, op, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return reduce_blocks(sendbuff, recvbuff, recvcount, comm->size, comm->rank, datatype, op, comm,
                       stream);
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  insist(root >= 0 && root < comm->size, "the root is out of range");
  const std::size_t bytes = count * width_of(datatype);
  return launch(comm, stream,
                exchange_of("broadcast " + std::to_string(root), sendbuff, bytes, recvbuff, bytes,
                            [root](const Parts& parts) { return parts[root]; }));
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = sendcount * width_of(datatype);
  const auto join = [](const Parts& parts) {
    std::string joined;
    for (const std::string& part : parts) joined += part;
    return joined;
  };
  return launch(comm, stream,
                exchange_of("gather", sendbuff, bytes, recvbuff, bytes * comm->size, join));
}

ncclResult_t ncclGroupStart() {
  insist(!open_group(), "a group is open");
  open_group().emplace();
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  swap_for(comm, stream, count * width_of(datatype)).sources.at(peer) =
      static_cast<const char*>(sendbuff);
  return ncclSuccess;
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  swap_for(comm, stream, count * width_of(datatype)).targets.at(peer) = recvbuff;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const Swap swap = std::exchange(open_group(), {}).value();
  const auto read = [swap] {
    std::string rows;
    for (const char* source : swap.sources) rows.append(source, swap.bytes);
    return rows;
  };
  const auto write = [swap](const Parts& parts) {
    for (std::size_t peer = 0; peer < parts.size(); ++peer) {
      std::memcpy(swap.targets[peer], &parts[peer][swap.comm->rank * swap.bytes], swap.bytes);
    }
  };
  const auto garble = [swap] {
    for (void* target : swap.targets) std::memset(target, 0xff, swap.bytes);
  };
  return launch(swap.comm, swap.stream,
                {"swap " + std::to_string(swap.bytes), read, write, garble});
}
