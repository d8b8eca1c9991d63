#include "actors/job_queue.hpp"

#include <utility>

#include "devices/plan/execute/bound_function.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

class CallJob final : public Job {
 public:
  CallJob(Kind job_kind, Call call)
      : Job(job_kind, call.deadline, call.stop),
        reply_(std::exchange(call.reply, {})),
        call_(std::move(call)) {}

  std::optional<Call> begin() override { return std::move(call_); }
  void end(Outcome outcome) override { reply_->deliver(std::move(outcome)); }

 private:
  ReplyPtr reply_;
  Call call_;
};

}  // namespace

JobPtr call_job(Call call) {
  const auto kind = call.function->has_side_effects() ? Job::Kind::side_effect : Job::Kind::pure;
  return std::make_unique<CallJob>(kind, std::move(call));
}

JobPtr barrier_job(Job::Kind kind, Deadline deadline, std::stop_token stop, ReplyPtr reply) {
  return std::make_unique<CallJob>(
      kind, Call{.deadline = deadline, .reply = std::move(reply), .stop = std::move(stop)});
}

void JobQueue::attach(std::function<void(bool)> call_executor) {
  const std::scoped_lock lock(mutex_);
  call_executor_ = std::make_shared<std::function<void(bool)>>(std::move(call_executor));
}

void JobQueue::push(JobPtr& job) {
  std::unique_lock lock(mutex_);
  if (!call_executor_ || (!is_open_ && !job->is_barrier())) throw Error(refusal_);
  if (unfinished_ >= capacity && !job->is_barrier()) {
    fail(Code::resource_exhausted, "{} ops are queued", capacity);
  }
  if (job->stop.stop_possible()) {
    // Without lending, the callback runs no handler, and so neither locks this nor ends its job.
    job->stop_callback =
        std::make_unique<StopCallback>(job->stop, [call = call_executor_] { (*call)(false); });
  }
  const bool is_news = std::exchange(is_executor_resting_, false) || job->deadline < alarm_;
  alarm_ = std::min(alarm_, job->deadline);
  incoming_.push_back(std::move(job));
  ++unfinished_;
  if (!is_news) return;
  const Caller call = call_executor_;
  lock.unlock();
  (*call)(true);
}

void JobQueue::push_when_free(JobPtr& job) {
  while (true) {
    // Waiting for half of the room saves a wake-up for each job.
    if (unfinished_ >= capacity) {
      wait([this] { return unfinished_ <= capacity / 2; }, job->deadline, job->stop,
           "the ops before it");
    }
    try {
      return push(job);
    } catch (const Error& error) {
      // Another thread has taken the last place.
      if (error.code() != Code::resource_exhausted) throw;
    }
  }
}

void JobQueue::wait(FunctionRef<bool()> condition, Deadline deadline, const std::stop_token& stop,
                    std::string_view what) {
  std::unique_lock lock(mutex_);
  if (jobs_ended_.wait_until(lock, stop, deadline, condition)) return;
  if (stop.stop_requested()) throw Error(stopped_status());
  fail(Code::deadline_exceeded, "{} did not finish in time", what);
}

void JobQueue::shut_down(const Status& reason) {
  const std::scoped_lock lock(mutex_);
  if (is_open_.exchange(false)) refusal_ = reason;
}

void JobQueue::require_open() const {
  if (is_open_) return;
  const std::scoped_lock lock(mutex_);
  throw Error(refusal_);
}

void JobQueue::release() {
  shut_down();
  is_released_ = true;
  std::unique_lock lock(mutex_);
  const Caller call = call_executor_;
  lock.unlock();
  if (call) (*call)(true);
}

std::vector<JobPtr> JobQueue::take() {
  const std::scoped_lock lock(mutex_);
  is_executor_resting_ = incoming_.empty();
  return std::exchange(incoming_, {});
}

void JobQueue::note_alarm(Deadline deadline) {
  const std::scoped_lock lock(mutex_);
  alarm_ = deadline;
}

void JobQueue::note_ended(std::size_t jobs) {
  const std::scoped_lock lock(mutex_);
  unfinished_ -= jobs;
  jobs_ended_.notify_all();
}

std::vector<JobPtr> JobQueue::close(const Status& reason) {
  const std::scoped_lock lock(mutex_);
  if (is_open_.exchange(false)) refusal_ = reason;
  call_executor_.reset();
  return std::exchange(incoming_, {});
}

}  // namespace troupe
