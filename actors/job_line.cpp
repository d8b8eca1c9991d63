#include "actors/job_line.hpp"

#include <utility>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// Brief jobs take 20 microseconds at most, so this gives the device back within 5 ms.
constexpr std::size_t max_batch = 256;

Status reason_to_withdraw(const Job& job, Deadline now) {
  if (job.stop.stop_requested()) return stopped_status();
  if (job.deadline > now) return {};
  return {Code::deadline_exceeded, "the calls before it did not finish in time"};
}

}  // namespace

JobLine::~JobLine() {
  end_all({Code::cancelled, "the session has ended"});
}

void JobLine::append(std::vector<JobPtr> jobs) {
  for (JobPtr& job : jobs) entries_.push_back({std::move(job)});
}

void JobLine::note_failure(const Status& status) {
  if (failure_.ok() && !status.ok()) failure_ = status;
}

Deadline JobLine::sweep(Deadline now) {
  Deadline first = Deadline::max();
  std::size_t ended = 0;
  for (auto& [job, failure] : entries_) {
    if (!job) continue;
    const Status reason = reason_to_withdraw(*job, now);
    if (reason.ok()) {
      first = std::min(first, job->deadline);
      continue;
    }
    if (!job->is_barrier()) failure = reason;
    std::exchange(job, {})->end({reason});
    ++ended;
  }
  if (ended == 0) return first;
  // Only the first failure of several in a row can matter, which keeps the line bounded.
  bool follows_failure = false;
  std::erase_if(entries_, [&](const Entry& entry) {
    if (entry.job) return follows_failure = false;
    return entry.failure.ok() || std::exchange(follows_failure, true);
  });
  queue_->note_ended(ended);
  return first;
}

void JobLine::end_all(const Status& reason) {
  std::size_t ended = 0;
  for (const auto& [job, failure] : std::exchange(entries_, {})) {
    if (!job) continue;
    job->end({reason});
    ++ended;
  }
  queue_->note_ended(ended);
}

std::optional<Call> JobLine::run_batch(Deadline now,
                                       const std::function<void(Status)>& call_ended) {
  std::optional<Call> call;
  std::size_t ended = 0;
  while (!call && ended < max_batch && !entries_.empty()) {
    JobPtr job = std::move(entries_.front().job);
    note_failure(entries_.front().failure);
    entries_.pop_front();
    if (!job) continue;
    call = begin(*job, now);
    if (!call) {
      ++ended;
      continue;
    }
    job->stop_callback.reset();
    call->reply = std::make_shared<Reply>(
        [running = std::shared_ptr(std::move(job)), queue = queue_, call_ended](Outcome outcome) {
          Status status = outcome.status;
          running->end(std::move(outcome));
          queue->note_ended(1);
          call_ended(std::move(status));
        });
  }
  queue_->note_ended(ended);
  return call;
}

std::optional<Call> JobLine::begin(Job& job, Deadline now) {
  Status status = reason_to_withdraw(job, now);
  if (job.is_barrier()) {
    if (status.ok() && job.kind == Job::Kind::report) status = std::exchange(failure_, {});
    job.end({status});
    return {};
  }
  if (status.ok() && job.kind == Job::Kind::side_effect && !failure_.ok()) {
    status = {failure_.code, "an earlier call failed: " + failure_.message};
  }
  if (status.ok()) {
    try {
      return job.begin();
    } catch (...) {
      status = status_of(std::current_exception());
    }
  }
  note_failure(status);
  job.end({status});
  return {};
}

}  // namespace troupe
