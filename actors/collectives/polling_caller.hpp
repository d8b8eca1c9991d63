#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "actors/collectives/standing.hpp"

namespace troupe {

/// The thread of someone who waits for one collective. It reads the member's links and does its
/// merging, so a collective whose members come at about the same time wakes no thread at all.
class PollingCaller final : public Runner, public std::enable_shared_from_this<PollingCaller> {
 public:
  /// The reply that ends `wait`.
  ReplyPtr reply();
  void post(Task task) override;

  /// The member keeps the deadline.
  Outcome wait(const Standing& standing);

 private:
  /// Runs the tasks that have been posted. False if the reply has come.
  bool take_news();
  void sleep();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> has_news_ = false;
  std::vector<Task> tasks_;
  std::optional<Outcome> outcome_;
};

}  // namespace troupe
