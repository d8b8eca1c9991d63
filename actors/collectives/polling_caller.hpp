#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "actors/collectives/member_status.hpp"

namespace troupe {

/// The thread of a caller that waits for one collective. It reads the member's links and runs its
/// reductions, so a collective whose members arrive at about the same time wakes no thread.
class PollingCaller final : public Runner, public std::enable_shared_from_this<PollingCaller> {
 public:
  /// The reply that ends `wait`.
  ReplyPtr reply();
  void post(Task task) override;

  /// Needs no deadline, because the member enforces the collective's.
  Outcome wait(const MemberStatus& status);

 private:
  /// Runs the tasks that have been posted. False if the reply has come.
  bool run_tasks();
  void sleep();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> has_work_ = false;
  std::vector<Task> tasks_;
  std::optional<Outcome> outcome_;
};

}  // namespace troupe
