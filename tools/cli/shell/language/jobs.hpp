#pragma once

#include <deque>
#include <optional>
#include <stop_token>
#include <troupe/function.hpp>
#include <variant>

#include "shell/syntax/diagnostic.hpp"

namespace troupe::cli::shell {

/// The last thing that a statement has queued. The queue keeps its order, so that ends last.
using Work = std::variant<std::monostate, TensorHandle, Pending>;

/// Throws Cancelled if `stop` fires first. The work keeps its own deadline.
void await(const Work& work, const std::stop_token& stop);

/// The statements that have run in async mode since the last sync.
class Jobs {
 public:
  /// Returns the job's number.
  int add(std::string_view statement, Work work, std::stop_source stop);
  int last_number() const { return last_number_; }
  /// The numbers of the jobs that have not ended.
  std::vector<int> pending();
  /// The number, state, statement and error of each job.
  std::vector<Words> rows();

  /// Throws NotFound or FailedPrecondition unless the job is pending.
  void cancel(int number);
  void cancel_all();
  void await(int number, const std::stop_token& stop);
  void await_cancelled(const std::stop_token& stop);

  /// Whether the executor holds a failure that only stems from cancelled jobs.
  bool has_only_cancellations();
  void forget_cancellations() { has_cancellation_ = false; }
  /// Drops the jobs that have ended, and returns the first failure that no cancel has caused.
  std::optional<Status> take_first_failure();

 private:
  struct Job {
    int number = 0;
    std::string statement;
    Work work;
    std::stop_source stop;
    std::optional<Status> outcome;
  };

  /// Records the outcomes of finished jobs, and releases their results.
  void update();

  std::deque<Job> jobs_;
  int last_number_ = 0;
  std::optional<Status> first_failure_;
  bool has_cancellation_ = false;
};

}  // namespace troupe::cli::shell
