#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <iostream>
#include <utility>

#include "commands/timing.hpp"
#include "support/flags.hpp"
#include "support/gpu_assignment.hpp"
#include "support/json.hpp"
#include "support/worker_process.hpp"

namespace troupe::cli {
namespace {

/// Whole numbers, so that their sums are exact in any order.
Tensor pattern(std::size_t bytes, int scale, float first) {
  constexpr std::size_t period = 251;
  std::vector<float> values(bytes / sizeof(float));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(scale * (i % period));
  values[0] = first;
  return Tensor::from(values);
}

/// One process of the benchmark. Rank 0 ends it by making the sum's first element 1.
class AllReduceWorker {
 public:
  explicit AllReduceWorker(const AllReduceFlags& flags)
      : context_(Environment({.threads = 1, .shared_memory = flags.link == "shm"})),
        member_(context_, {flags.coordinator, flags.rank, flags.workers}),
        input_(pattern(flags.bytes, flags.rank + 1, 0)),
        expected_(pattern(flags.bytes, flags.workers * (flags.workers + 1) / 2, 0)) {
    const DeviceInfo device = context_.find_device(flags.device);
    if (device.type == "CPU") return;
    gpu_ = device.name;
    inputs_ = {TensorHandle(), flags.workers, GroupMemberOptions().key, 0};
    inputs_[0] = context_.tensor(input_, gpu_);
  }

  std::string address() const { return member_.address(); }
  const Context& context() const { return context_; }

  void sum() {
    if (gpu_.empty()) {
      sum_ = member_.all_reduce(input_);
    } else {
      sum_on_gpu_ = context_.execute("CollectiveReduceV2", inputs_, addition_, {.device = gpu_});
    }
  }

  void stop() {
    input_ = pattern(input_.byte_size(), 1, 1);
    if (!gpu_.empty()) inputs_[0] = context_.tensor(input_, gpu_);
    sum();
  }

  bool is_stopped() {
    fetch();
    return sum_.values<float>()[0] == 1;
  }

  void check() {
    fetch();
    if (std::memcmp(sum_.data(), expected_.data(), expected_.byte_size()) != 0) {
      throw Error(Code::internal, "the sum is " + to_string(sum_));
    }
    sum_ = {};
  }

 private:
  void fetch() {
    if (!sum_on_gpu_.empty()) sum_ = std::exchange(sum_on_gpu_, {})[0].get();
  }

  Context context_;
  GroupMember member_;
  Tensor input_;
  Tensor expected_;
  Tensor sum_;
  /// The remaining members are for a GPU, whose tensors only ops can take.
  std::string gpu_;
  Handles inputs_;
  Attributes addition_{{"merge_op", "Add"}, {"final_op", "Id"}};
  Handles sum_on_gpu_;
};

}  // namespace

void bench_allreduce(const AllReduceFlags& flags) {
  if (flags.bytes % sizeof(float) != 0) {
    throw Error(Code::invalid_argument,
                fmt::format("{} bytes are no whole number of floats", flags.bytes));
  }
  // The other workers must outlive rank 0, which lets them finish.
  std::deque<WorkerProcess> others;
  AllReduceWorker worker(flags);
  if (flags.rank > 0) {
    std::cout << "listening on " << worker.address() << '\n' << std::flush;
    for (worker.sum(); !worker.is_stopped(); worker.sum()) worker.check();
    return;
  }
  const GpuAssignment gpus(worker.context(), flags.device);
  for (int rank = 1; rank < flags.workers; ++rank) {
    std::vector<std::string> settings = gpus.environment_of(rank);
    // NCCL uses sockets between what it takes for different hosts.
    if (flags.link == "tcp") settings.push_back(fmt::format("NCCL_HOSTID=troupe-rank-{}", rank));
    others.emplace_back(
        std::vector{fmt::format("--workers={}", flags.workers),
                    fmt::format("--bytes={}", flags.bytes), "--link=" + flags.link,
                    "--device=" + worker.context().find_device(flags.device).name,
                    fmt::format("--rank={}", rank), "--coordinator=" + worker.address()},
        std::vector<std::string>{"bench", "allreduce"}, std::move(settings));
  }
  // The first sum would wait out its timeout for a worker that has not started.
  for (const WorkerProcess& other : others) other.await_address();
  worker.sum();
  const auto [median, p99, count, per_second] =
      measure(Timeout(flags.seconds), [&] { worker.sum(); }, [&] { worker.check(); });
  worker.stop();
  std::cout << (flags.json ? to_line(Json{{"median_us", median}, {"p99_us", p99}, {"sums", count}})
                           : fmt::format("median {:.1f} us per sum, p99 {:.1f} us, over {} sums\n",
                                         median, p99, count));
}

}  // namespace troupe::cli
