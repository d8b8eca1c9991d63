#pragma once

#include <deque>

#include "actors/job_queue.hpp"

namespace troupe {

/// The jobs that an executor has taken from its queue, in order, and its first unreported failure.
/// Jobs that are still here when it is destroyed end with Cancelled.
///
/// The actor and its compute thread both work on it, and neither may wait. So each asks for it with
/// `try_lock`, and tries again later if the other has it.
class JobLine {
 public:
  explicit JobLine(JobQueuePtr queue) : queue_(std::move(queue)) {}
  JobLine(const JobLine&) = delete;
  JobLine& operator=(const JobLine&) = delete;
  ~JobLine();

  bool try_lock() { return !is_locked_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_locked_.store(false, std::memory_order_release); }

  bool empty() const { return entries_.empty(); }
  void append(std::vector<JobPtr> jobs);
  void note_failure(const Status& status);

  /// Ends the jobs that are stopped or overdue. Returns the first deadline among the others.
  Deadline sweep(Deadline now);
  void end_all(const Status& reason);

  /// Runs brief jobs, up to one that needs a step. That one's call is returned, and its reply ends
  /// the job and then calls `call_ended`. This is not for a handler.
  std::optional<Call> run_batch(Deadline now, const std::function<void(Status)>& call_ended);

 private:
  /// A job that was swept keeps its place, so that its failure affects only the jobs after it.
  struct Entry {
    JobPtr job;
    Status failure;
  };

  std::optional<Call> begin(Job& job, Deadline now);

  JobQueuePtr queue_;
  std::atomic<bool> is_locked_ = false;
  std::deque<Entry> entries_;
  Status failure_;
};

}  // namespace troupe
