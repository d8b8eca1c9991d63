#include "train/local_workers.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <thread>

#include "support/address.hpp"
#include "support/gpu_assignment.hpp"

namespace troupe::cli {
namespace {

int count_of(const TrainFlags& flags) {
  // Only nodes can form a group, so a job that others may join needs one even for one worker.
  const bool computes_itself = flags.workers == 1 && flags.listen.empty() && flags.min_workers == 1;
  return computes_itself || !flags.connect.empty() ? 0 : flags.workers;
}

std::vector<std::string> node_flags(const TrainFlags& flags) {
  // Workers with more threads than cores between them would spin against each other.
  const int threads = std::max(flags.environment().threads() / flags.workers, 1);
  std::vector<std::string> all{
      "--quiet", "--local-worker", fmt::format("--drain-timeout={}", flags.timeout_s),
      fmt::format("--threads={}", threads), fmt::format("--peer-timeout={}", flags.peer_timeout_s)};
  if (!flags.tls.empty()) all.push_back("--tls=" + flags.tls);
  if (flags.insecure) all.emplace_back("--insecure");
  if (flags.listen.empty()) return all;
  if (is_wildcard(flags.listen)) {
    throw Error(
        Code::invalid_argument,
        fmt::format("nodes that join must reach the local workers, so --listen needs one of "
                    "this machine's addresses, not {}",
                    flags.listen));
  }
  all.push_back(fmt::format("--listen={}:0", host_of(flags.listen)));
  return all;
}

}  // namespace

LocalWorkers::LocalWorkers(const TrainFlags& flags) {
  if (count_of(flags) == 0) return;
  const std::vector<std::string> arguments = node_flags(flags);
  const GpuAssignment gpus(Context(flags.environment()), flags.device);
  for (int i = 0; i < count_of(flags); ++i) {
    std::vector<std::string> settings = gpus.environment_of(i);
    // NCCL prefers any other interface, even for a job that stays on loopback.
    if (flags.listen.empty() && secure_getenv("NCCL_SOCKET_IFNAME") == nullptr) {
      settings.emplace_back("NCCL_SOCKET_IFNAME=lo");
    }
    // One at a time, so that none takes the threads that another has just found to be free.
    processes_.emplace_back(arguments, std::vector<std::string>{"node"}, std::move(settings));
    addresses_.push_back(processes_.back().await_address());
  }
}

bool LocalWorkers::have_all_ended() const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(5);
  while (!std::ranges::all_of(processes_, &WorkerProcess::has_ended)) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return !processes_.empty();
}

std::optional<pid_t> LocalWorkers::pid_at(const std::string& address) const {
  const auto found = std::ranges::find(addresses_, address);
  if (found == addresses_.end()) return {};
  return std::next(processes_.begin(), found - addresses_.begin())->pid();
}

}  // namespace troupe::cli
