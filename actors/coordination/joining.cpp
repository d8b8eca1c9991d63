// How workers come and go while the members take steps.
#include "actors/coordination/job_coordinator.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

void JobCoordinator::serve_outsiders() {
  std::vector<JobWorker*> donors = roster_.members();
  for (JobWorker& worker : roster_.workers()) {
    if (!is_in<Stage::idle>(worker)) continue;
    if (worker.connection.is_leaving) {
      dismiss(worker);
    } else if (worker.is_idle() && !worker.connection.is_due_to_join) {
      start_transfer(worker, donors);
    }
  }
}

void JobCoordinator::start_transfer(JobWorker& receiver, std::vector<JobWorker*>& donors) {
  if (!has_come(receiver.connection.next_transfer_at)) return;
  // A donor that has failed it once may be the one that it cannot reach.
  if (receiver.connection.failed_transfers % 2 == 1) std::ranges::reverse(donors);
  while (!donors.empty()) {
    JobWorker& donor = *donors.back();
    donors.pop_back();
    const bool is_busy = receiver.connection.is_member ? transfers_.is_serving_member(donor)
                                                       : transfers_.is_serving(donor);
    if (!is_busy) return transfers_.start(donor, receiver);
  }
}

void JobCoordinator::end_transfer(JobWorker& worker, const job::Received& received) {
  JobWorker::Connection& connection = worker.connection;
  if (connection.receiving == 0) job::refuse_unexpected();
  transfers_.end(worker);
  connection.version = received.version;
  if (received.status.ok()) return admit(worker);
  connection.next_transfer_at = now() + retry_interval;
  if (++connection.failed_transfers < Transfers::max_attempts) return;
  fail(received.status.code, "it cannot receive the state: {}", received.status.message);
}

void JobCoordinator::admit(JobWorker& worker) {
  JobWorker::Connection& connection = worker.connection;
  if (connection.is_member || connection.is_leaving) return;
  if (phase_ != Phase::syncing) {
    connection.is_due_to_join = wants_new_epoch_ = true;
    return;
  }
  connection.is_newcomer = epoch_ > 0;
  roster_.add_member(worker);
  has_unannounced_members_ = true;
}

void JobCoordinator::dismiss(JobWorker& worker) {
  worker.tell(job::Dismiss{});
  losses_.emplace_back(worker.address, worker.name() + " is shutting down");
  // Dropping the link now could drop that message, so the trainer is left to close it.
  worker.connection.stage = Stage::dismissed;
  set_alarm(worker.connection.due = now() + time_to_dismiss);
}

void JobCoordinator::announce_losses() {
  for (auto& [address, reason] : std::exchange(losses_, {})) {
    config_.emit(TrainingEvent{"lost", applied_, {std::move(address)}, std::move(reason)});
  }
}

void JobCoordinator::announce_members() {
  has_unannounced_members_ = false;
  config_.emit(roster_.membership());
}

}  // namespace troupe
