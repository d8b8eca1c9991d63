#include "train/team.hpp"

#include <fmt/core.h>

#include <thread>

#include "invocation.hpp"

namespace troupe::cli {

int Team::size_of(const TrainFlags& flags) {
  return flags.connect.empty() ? flags.workers : static_cast<int>(flags.connect.size());
}

Team::Team(const TrainFlags& flags)
    : flags_(&flags), context_(flags.environment(), {.timeout = flags.timeout()}) {}

void Team::assemble(const SavedModel& saved) {
  for (const std::string& address : flags_->connect) members_.push_back({.address = address});
  // Workers with more threads than cores between them would spin against each other.
  const int threads = std::max(context_.environment().threads() / flags_->workers, 1);
  const std::vector<std::string> node_flags{
      "--quiet", fmt::format("--threads={}", threads),
      fmt::format("--peer-timeout={}", flags_->peer_timeout_s)};
  for (int i = 0; flags_->workers > 1 && i < flags_->workers; ++i) {
    members_.push_back({.process = &processes_.emplace_back(node_flags)});
  }
  std::vector<std::string> tasks;
  for (Member& member : members_) {
    if (member.process != nullptr) member.address = member.process->await_address();
    member.task = tasks.emplace_back(context_.connect(member.address, flags_->connect_timeout()));
  }
  if (members_.empty()) members_.emplace_back();
  for (const Member& member : members_) {
    models_.emplace_back(context_, saved, on_task(member.task, flags_->device), flags_->timeout());
  }
  if (size() > 1) group_.emplace(context_, group_key, tasks, flags_->timeout());
}

Error Team::explain(const Error& error) {
  if (error.code() != Code::unavailable || processes_.empty()) return error;
  // A process's sockets close a moment before it can be waited for.
  for (int attempt = 0; attempt < 40; ++attempt) {
    for (int rank = 0; rank < size(); ++rank) {
      WorkerProcess& process = *members_[rank].process;
      if (const auto ending = process.ending()) {
        return {Code::unavailable, fmt::format("worker {0} (/job:worker/task:{0}, pid {1}) {2}",
                                               rank, process.pid(), *ending)};
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return error;
}

}  // namespace troupe::cli
