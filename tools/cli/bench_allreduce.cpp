#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <iostream>
#include <utility>

#include "commands.hpp"
#include "json.hpp"
#include "timing.hpp"
#include "train/cards.hpp"
#include "train/worker_process.hpp"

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

/// One process's share. Rank 0 ends the benchmark by making the sum's first element 1.
class Summer {
 public:
  explicit Summer(const AllReduceFlags& flags)
      : context_(Environment({.threads = 1, .shared_memory = flags.link == "shm"})),
        member_(context_, {flags.coordinator, flags.rank, flags.workers}),
        term_(pattern(flags.bytes, flags.rank + 1, 0)),
        expected_(pattern(flags.bytes, flags.workers * (flags.workers + 1) / 2, 0)) {
    const DeviceInfo device = context_.find_device(flags.device);
    if (device.type == "CPU") return;
    card_ = device.name;
    inputs_ = {TensorHandle(), flags.workers, GroupMemberOptions().key, 0};
    inputs_[0] = context_.tensor(term_, card_);
  }

  std::string address() const { return member_.address(); }
  const Context& context() const { return context_; }

  void sum() {
    if (card_.empty()) {
      sum_ = member_.all_reduce(term_);
    } else {
      sum_on_card_ = context_.execute("CollectiveReduceV2", inputs_, addition_, {.device = card_});
    }
  }

  void stop() {
    term_ = pattern(term_.byte_size(), 1, 1);
    if (!card_.empty()) inputs_[0] = context_.tensor(term_, card_);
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
    if (!sum_on_card_.empty()) sum_ = std::exchange(sum_on_card_, {})[0].get();
  }

  Context context_;
  GroupMember member_;
  Tensor term_;
  Tensor expected_;
  Tensor sum_;
  /// The rest is for a GPU, whose tensors only ops can take.
  std::string card_;
  Handles inputs_;
  Attributes addition_{{"merge_op", "Add"}, {"final_op", "Id"}};
  Handles sum_on_card_;
};

}  // namespace

void bench_allreduce(const AllReduceFlags& flags) {
  if (flags.bytes % sizeof(float) != 0) {
    throw Error(Code::invalid_argument,
                fmt::format("{} bytes are no whole number of floats", flags.bytes));
  }
  // They must outlive rank 0, which lets them finish.
  std::deque<WorkerProcess> others;
  Summer summer(flags);
  if (flags.rank > 0) {
    std::cout << "listening on " << summer.address() << '\n' << std::flush;
    for (summer.sum(); !summer.is_stopped(); summer.sum()) summer.check();
    return;
  }
  const Cards cards(summer.context(), flags.device);
  for (int rank = 1; rank < flags.workers; ++rank) {
    std::vector<std::string> settings = cards.settings_of(rank);
    // NCCL uses sockets between what it takes for different hosts.
    if (flags.link == "tcp") settings.push_back(fmt::format("NCCL_HOSTID=troupe-rank-{}", rank));
    others.emplace_back(
        std::vector{fmt::format("--workers={}", flags.workers),
                    fmt::format("--bytes={}", flags.bytes), "--link=" + flags.link,
                    "--device=" + summer.context().find_device(flags.device).name,
                    fmt::format("--rank={}", rank), "--coordinator=" + summer.address()},
        std::vector<std::string>{"bench", "allreduce"}, std::move(settings));
  }
  // The first sum would wait out its timeout for a worker that has not started.
  for (const WorkerProcess& other : others) other.await_address();
  summer.sum();
  const auto [median, p99, count, per_second] =
      measure(Timeout(flags.seconds), [&] { summer.sum(); }, [&] { summer.check(); });
  summer.stop();
  std::cout << (flags.json ? to_line(Json{{"median_us", median}, {"p99_us", p99}, {"sums", count}})
                           : fmt::format("median {:.1f} us per sum, p99 {:.1f} us, over {} sums\n",
                                         median, p99, count));
}

}  // namespace troupe::cli
