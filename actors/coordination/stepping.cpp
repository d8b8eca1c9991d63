// How a coordinator permits steps, and applies them.
#include "actors/coordination/job_coordinator.hpp"
#include "actors/training/share.hpp"

namespace troupe {

void JobCoordinator::step() {
  while (results_.is_complete({config_.term, epoch_, applied_ + 1})) {
    steps_ahead_ = now() - progress_at_ < max_quick_step ? quick_steps_ahead : slow_steps_ahead;
    apply_next();
    // Only now is it clear that these members can train together.
    for (JobWorker* member : roster_.members()) member->connection.is_newcomer = false;
  }
  transfers_.answer_from_own();
  if (granted_ == applied_) {
    progress_at_ = evaluations_.empty() ? now() : progress_at_;
    if (wants_new_epoch_) return seal({});
    serve_application();
  }
  // The steps in flight end first, so that neither a newcomer nor a snapshot costs any work.
  if (!wants_new_epoch_ && !transfers_.has_waiting_fetch()) grant_steps();
  answer_halt();
}

void JobCoordinator::serve_application() {
  if (transfers_.has_waiting_fetch()) {
    std::vector<JobWorker*> holders = roster_.members();
    std::erase_if(holders, [](const JobWorker* it) { return it->connection.receiving != 0; });
    transfers_.start_fetches(holders, now());
    set_alarm(now() + config_.timeout);
  }
  evaluations_.dispatch(roster_.members());
}

void JobCoordinator::grant_steps() {
  while (granted_ < std::min(permitted_, applied_ + steps_ahead_)) {
    const auto batch = batches_.find(granted_ + 1);
    if (needs_batches_ && batch == batches_.end()) return;
    const std::int64_t rows =
        needs_batches_ ? batch->second.begin()->second.shape()[0] : config_.batch_rows;
    const job::Permit permit{++granted_, rows,
                             std::chrono::nanoseconds(now().time_since_epoch()).count()};
    const std::vector<JobWorker*>& members = roster_.members();
    for (int rank = 0; rank < std::ssize(members); ++rank) {
      job::Permit own = permit;
      if (!members[rank]->connection.reads_rows) {
        const Share share = share_of(rows, rank, std::ssize(members));
        for (const auto& [key, all] : batch->second)
          own.tensors[key] = all.rows(share.first, rows_fed(share));
      }
      members[rank]->tell(std::move(own));
    }
    set_alarm(progress_at_ + (3 * config_.timeout));
  }
}

void JobCoordinator::apply_next() {
  config_.emit(results_.take(++applied_));
  batches_.erase(applied_);
  if (transfers_.own() && transfers_.own()->version.step < applied_) transfers_.own().reset();
  failed_epochs_ = 0;
  progress_at_ = now();
  waiting_since_.reset();
}

void JobCoordinator::answer_halt() {
  if (!is_halting_ || phase_ == Phase::sealing || granted_ > applied_) return;
  // A step that some member has committed is applied as soon as the others have it.
  const bool is_syncing = phase_ == Phase::syncing && is_gathered_ && failure_.ok();
  if (is_syncing && greatest_version().value_or(StateVersion()).step > applied_) return;
  is_halting_ = false;
  config_.emit(JobHalted{});
}

}  // namespace troupe
