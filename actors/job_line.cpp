#include "actors/job_line.hpp"

#include <utility>

#include "messages/fail.hpp"

namespace troupe {
namespace {

// Brief jobs take 20 microseconds at most, so this gives the device back within 5 ms.
constexpr std::size_t max_batch = 256;
// The destination queues them too, and may count one that it has answered a moment longer.
constexpr std::size_t max_flights = JobQueue::capacity / 2;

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

JobLine::Halt JobLine::run_batch(Deadline now, const std::function<void(Status)>& call_ended) {
  Halt halt;
  std::optional<Call>& call = halt.call;
  std::size_t ended = 0;
  for (std::size_t taken = 0; !call && taken < max_batch && !entries_.empty(); ++taken) {
    halt.is_stalled = is_held_up(entries_.front().job.get());
    if (halt.is_stalled) break;
    JobPtr job = std::move(entries_.front().job);
    note_failure(entries_.front().failure);
    entries_.pop_front();
    if (!job) continue;
    if (job->is_abroad()) {
      launch(std::move(job), now);
      continue;
    }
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
  if (destination_) destination_->flush();
  queue_->note_ended(ended);
  return halt;
}

bool JobLine::is_held_up(const Job* job) {
  if (!has_launched_) return false;
  const std::size_t in_flight = flights_->count();
  if (in_flight > 0) {
    return job == nullptr || !destination_ || in_flight >= max_flights ||
           job->destination() != destination_;
  }
  note_failure(flights_->take_failure());
  has_launched_ = false;
  destination_.reset();
  lane_.reset();
  return false;
}

Status JobLine::objection_to(const Job& job, Deadline now) const {
  Status status = reason_to_withdraw(job, now);
  if (!status.ok() || job.kind != Job::Kind::side_effect || failure_.ok()) return status;
  return {failure_.code, "an earlier call failed: " + failure_.message};
}

void JobLine::launch(JobPtr job, Deadline now) {
  job->stop_callback.reset();
  const std::shared_ptr flight = std::move(job);
  if (!std::exchange(has_launched_, true)) destination_ = flight->destination();
  flights_->depart();
  const auto landed =
      std::make_shared<Reply>([flight, queue = queue_, flights = flights_](Outcome outcome) {
        const Status status = outcome.status;
        flight->end(std::move(outcome));
        queue->note_ended(1);
        flights->land(status);
      });
  Status status = objection_to(*flight, now);
  if (status.ok()) status = attempt([&] { flight->launch(lane_, landed); });
  if (status.ok()) return;
  landed->deliver({status});
  // The destination has not seen this failure, and so must get no side effect after it.
  if (destination_) std::exchange(destination_, {})->flush();
}

std::optional<Call> JobLine::begin(Job& job, Deadline now) {
  Status status = objection_to(job, now);
  if (job.is_barrier()) {
    if (status.ok() && job.kind == Job::Kind::report) status = std::exchange(failure_, {});
    job.end({status});
    return {};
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
