#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "messages/call.hpp"

namespace troupe {

/// The thread of someone who waits for one request, and meanwhile does that request's computing.
class WaitingCaller final : public Runner, public std::enable_shared_from_this<WaitingCaller> {
 public:
  /// The reply that ends `wait`.
  ReplyPtr reply();
  void post(Task task) override;

  /// Runs the tasks that are posted until the reply comes. Throws if that is a failure. The actor
  /// that holds the reply keeps the deadline.
  Outcome wait();
  /// Whether `wait` would have something to do, or to return.
  bool is_called();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Task> tasks_;
  std::optional<Outcome> outcome_;
};

}  // namespace troupe
