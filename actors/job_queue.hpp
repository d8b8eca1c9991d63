#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "devices/function_ref.hpp"
#include "messages/call.hpp"

namespace troupe {

/// Another process, to which an executor sends jobs without waiting for each.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  /// Sends what has been launched.
  virtual void flush() = 0;
};

/// One entry of an executor: an eager op, a call, or a mark that someone waits for.
class Job {
 public:
  enum class Kind : std::uint8_t {
    pure,
    /// Refused while a failure is unreported.
    side_effect,
    /// Does nothing, and so ends once the jobs before it have.
    barrier,
    /// A barrier that ends with the first failure so far, which is then forgotten.
    report,
  };

  Job(Kind job_kind, Deadline job_deadline, std::stop_token job_stop)
      : kind(job_kind), deadline(job_deadline), stop(std::move(job_stop)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Runs on a compute thread. A brief job does all its work here, and has then ended. Any other
  /// returns the call to make, without a reply.
  virtual std::optional<Call> begin() = 0;
  /// With the outcome of that call, or with why it did not begin or failed to.
  virtual void end(Outcome outcome) = 0;

  // A job that involves other processes is launched instead of begun.

  virtual bool is_abroad() const { return false; }
  /// Asked when it is next. Jobs with the same destination may be under way together, because that
  /// keeps their order. One without waits for all before it, and holds up all after it.
  virtual std::shared_ptr<Destination> destination() const { return nullptr; }
  /// Runs on a compute thread. The jobs that are under way together share one `lane`, which the
  /// first of them sets. The outcome that goes to `landed` comes back through `end`.
  virtual void launch(std::shared_ptr<void>& /*lane*/, const ReplyPtr& /*landed*/) {}

  bool is_barrier() const { return kind >= Kind::barrier; }

  const Kind kind;
  const Deadline deadline;
  const std::stop_token stop;
  /// Set by the queue, so that a stop is noticed while the job waits.
  std::unique_ptr<StopCallback> stop_callback;
};

using JobPtr = std::unique_ptr<Job>;

JobPtr call_job(Call call);
JobPtr barrier_job(Job::Kind kind, Deadline deadline, std::stop_token stop, ReplyPtr reply);

/// How jobs reach an executor. A message for each would cost more than a small op does, so they
/// collect here, and the executor takes them in batches. Any thread may call any method.
class JobQueue {
 public:
  static constexpr std::size_t capacity = 4096;

  /// `call_executor(lends_thread)` asks the executor to look at its jobs. It is set once, first.
  void attach(std::function<void(bool)> call_executor);

  /// Whether every job so far has ended.
  bool is_idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
  std::size_t size() const { return unfinished_; }

  /// Throws, and leaves `job` alone, once the queue is closed or while it is full. Barriers always
  /// find room, because each has a thread or a bounded client waiting for it.
  void push(JobPtr& job);
  /// The same, but waits for room up to the job's deadline.
  void push_when_free(JobPtr& job);
  /// Waits until `condition` holds, which is tested whenever jobs have ended. Throws
  /// DeadlineExceeded, naming `what`, or Cancelled.
  void wait(FunctionRef<bool()> condition, Deadline deadline, const std::stop_token& stop,
            std::string_view what);

  /// Refuses further jobs, but not barriers.
  void shut_down(const Status& reason = {Code::failed_precondition, "the executor is shut down"});
  /// Throws why jobs are refused, if they are.
  void require_open() const;
  /// Shuts down, and lets the executor exit once its jobs have ended.
  void release();
  bool is_released() const { return is_released_; }

  // The rest is for the executor.

  /// The new jobs. Once there were none, the next push calls the executor.
  std::vector<JobPtr> take();
  /// Makes a push call the executor if its job is due before `deadline`.
  void note_alarm(Deadline deadline);
  void note_ended(std::size_t jobs);
  /// Refuses everything from now on, and returns the jobs that were never taken.
  std::vector<JobPtr> close(const Status& reason);

 private:
  using Caller = std::shared_ptr<const std::function<void(bool)>>;

  mutable std::mutex mutex_;
  std::condition_variable_any jobs_ended_;
  /// Null once the executor has exited.
  Caller call_executor_;
  std::vector<JobPtr> incoming_;
  std::atomic<std::size_t> unfinished_ = 0;
  bool is_executor_resting_ = true;
  Deadline alarm_ = Deadline::max();
  Status refusal_;
  std::atomic<bool> is_open_ = true;
  std::atomic<bool> is_released_ = false;
};

using JobQueuePtr = std::shared_ptr<JobQueue>;

}  // namespace troupe
