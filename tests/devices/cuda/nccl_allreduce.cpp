// Times bare NCCL as `troupe bench allreduce --device GPU:0 --link tcp` times Troupe: a process for
// each rank, each taken for another host, and a round that ends when the host sees the sum done.
//
// usage: nccl_allreduce WORKERS BYTES [SECONDS]

#include <fmt/core.h>
#include <nccl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned spare_seconds = 120;

void check(bool holds, const char* action) {
  if (!holds) throw std::runtime_error(fmt::format("could not {}", action));
}

std::vector<float> pattern(std::size_t count, int scale) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>(scale * (i % 251));
  return values;
}

/// Rank 0 ends it by making the sum's first element 1.
std::vector<double> time_sums(ncclComm_t communicator, int rank, int size, std::size_t bytes,
                              double seconds) {
  const std::size_t count = bytes / sizeof(float);
  const std::vector<float> expected = pattern(count, size * (size + 1) / 2);
  std::vector<float> values = pattern(count, rank + 1);
  void* term = nullptr;
  void* sum = nullptr;
  cudaStream_t stream = nullptr;
  check(cudaMalloc(&term, bytes) == cudaSuccess && cudaMalloc(&sum, bytes) == cudaSuccess &&
            cudaStreamCreate(&stream) == cudaSuccess &&
            cudaMemcpy(term, values.data(), bytes, cudaMemcpyHostToDevice) == cudaSuccess,
        "set up the GPU");
  std::vector<double> times;
  Clock::time_point first_sum;
  while (true) {
    const auto start = Clock::now();
    check(ncclAllReduce(term, sum, count, ncclFloat32, ncclSum, communicator, stream) ==
                  ncclSuccess &&
              cudaStreamSynchronize(stream) == cudaSuccess,
          "sum");
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    if (times.size() == 1) first_sum = Clock::now();
    check(cudaMemcpy(values.data(), sum, bytes, cudaMemcpyDeviceToHost) == cudaSuccess, "copy");
    if (values[0] == 1) return times;
    check(values == expected, "get the right sum");
    if (rank == 0 && times.size() > 5 &&
        Clock::now() - first_sum > std::chrono::duration<double>(seconds)) {
      const float one = 1;
      check(cudaMemcpy(term, &one, sizeof one, cudaMemcpyHostToDevice) == cudaSuccess, "copy");
    }
  }
}

void run(int size, std::size_t bytes, double seconds) {
  check(size > 0 && bytes >= sizeof(float), "use these arguments");
  std::array<int, 2> ids{};
  check(pipe(ids.data()) == 0, "make a pipe");
  // CUDA does not survive a fork, so that comes first.
  int rank = 0;
  for (int child = 1; child < size && rank == 0; ++child) {
    if (fork() == 0) rank = child;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(static_cast<unsigned>(seconds) + spare_seconds);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
  setenv("NCCL_HOSTID", fmt::format("rank-{}", rank).c_str(), 1);
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus) == cudaSuccess && cudaSetDevice(rank % gpus) == cudaSuccess,
        "find a GPU");
  ncclUniqueId id{};
  check(rank == 0 ? ncclGetUniqueId(&id) == ncclSuccess : read(ids[0], &id, sizeof id) == sizeof id,
        "get an id");
  for (int child = 1; child < size && rank == 0; ++child) {
    check(write(ids[1], &id, sizeof id) == sizeof id, "pass on the id");
  }
  ncclComm_t communicator = nullptr;
  check(ncclCommInitRank(&communicator, size, id, rank) == ncclSuccess, "connect");
  std::vector<double> times = time_sums(communicator, rank, size, bytes, seconds);
  ncclCommDestroy(communicator);
  if (rank > 0) return;
  for (int child = 1; child < size; ++child) wait(nullptr);
  times.erase(times.begin());
  std::ranges::sort(times);
  fmt::print("{{\"median_us\": {}, \"p99_us\": {}, \"sums\": {}}}\n", times[times.size() / 2],
             times[times.size() * 99 / 100], times.size());
}

}  // namespace

int main(int argc, char** argv) {
  const std::span words(argv, argc);
  try {
    check(argc == 3 || argc == 4, "read WORKERS BYTES [SECONDS]");
    run(std::stoi(words[1]), std::stoull(words[2]), argc == 4 ? std::stod(words[3]) : 3);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
