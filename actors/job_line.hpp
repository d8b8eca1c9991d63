#pragma once

#include <deque>

#include "actors/flights.hpp"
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

  /// Where a batch has stopped.
  struct Halt {
    /// Its reply ends the job, and then calls `call_ended`.
    std::optional<Call> call;
    /// Whether the next job has to wait for the flights.
    bool is_stalled = false;
  };

  /// Runs brief jobs and launches those for other processes, up to one that needs a step or has to
  /// wait. This is not for a handler.
  Halt run_batch(Deadline now, const std::function<void(Status)>& call_ended);
  /// Any thread may use them, without the lock.
  Flights& flights() const { return *flights_; }

 private:
  /// A job that was swept keeps its place, so that its failure affects only the jobs after it.
  struct Entry {
    JobPtr job;
    Status failure;
  };

  /// Whether `job` has to wait for the flights. If not, their failure has been noted.
  bool is_held_up(const Job* job);
  /// Why it must not start, if it must not.
  Status objection_to(const Job& job, Deadline now) const;
  std::optional<Call> begin(Job& job, Deadline now);
  void launch(JobPtr job, Deadline now);

  JobQueuePtr queue_;
  std::atomic<bool> is_locked_ = false;
  std::deque<Entry> entries_;
  Status failure_;
  std::shared_ptr<Flights> flights_ = std::make_shared<Flights>();
  /// Whether a job was launched since the flights were last seen to have landed.
  bool has_launched_ = false;
  std::shared_ptr<Destination> destination_;
  std::shared_ptr<void> lane_;
};

}  // namespace troupe
