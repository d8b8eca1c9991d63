// How a coordinator gets from the end of one epoch to the beginning of the next.
#include "actors/coordination/job_coordinator.hpp"
#include "actors/links/link_failures.hpp"
#include "actors/support/spawn.hpp"
#include "actors/training/share.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// The version to go on from, which does not exist if there are none. A state that a coordinator
/// has started from holds no work of that term, so it competes by its step alone.
StateVersion best_of(const std::vector<StateVersion>& versions) {
  const auto by_step = [](const StateVersion& it) { return std::pair(it.step, it); };
  StateVersion trained;
  StateVersion loaded;
  for (const StateVersion& version : versions) {
    if (version.epoch > 0) trained = std::max(trained, version);
    if (version.epoch == 0) loaded = std::ranges::max(loaded, version, {}, by_step);
  }
  return std::ranges::max(trained, loaded, {}, by_step);
}

}  // namespace

void JobCoordinator::seal(const Status& cause) {
  phase_ = Phase::sealing;
  cause_ = cause;
  wants_new_epoch_ = false;
  for (JobWorker* member : roster_.members())
    ask(*member, Stage::sealing, job::Seal{}, config_.timeout);
  if (group_) end_actor(std::exchange(group_, {}), {Code::aborted, "its epoch has ended"});
  set_alarm(now());
}

void JobCoordinator::end_sealing() {
  phase_ = Phase::syncing;
  if (!has_lost_member_ && !cause_.ok()) classify_failure();
}

void JobCoordinator::classify_failure() {
  const auto is_new = [](const JobWorker& it) { return it.connection.is_newcomer; };
  // A joiner that the others cannot reach, or that is short of memory, must not end the job.
  if (any_member(is_new) && any_member(std::not_fn(is_new))) {
    for (JobWorker* member : std::vector(roster_.members())) {
      if (is_new(*member)) lose(*member, cause_, pause_after_refusal);
    }
  } else if (!is_transient(cause_) || ++failed_epochs_ >= max_failed_epochs) {
    step_failure_ = cause_;
  }
}

void JobCoordinator::sync() {
  granted_ = applied_;
  for (JobWorker* member : std::vector(roster_.members())) {
    if (!member->connection.is_leaving) continue;
    roster_.remove_member(*member);
    announce_members();
  }
  // The first to answer may not have the greatest version, and should not go on alone.
  const bool awaits_answers =
      roster_.members().empty() && std::ranges::any_of(roster_.workers(), &JobWorker::is_awaited);
  if (awaits_answers || (!is_gathered_ && !gather())) return;
  const std::optional<StateVersion> target = greatest_version();
  if (!target) return await_state();
  admit_outsiders(*target);
  if (has_unannounced_members_) announce_members();
  const bool are_synced = sync_members(*target);
  const bool is_safe = release_leavers(*target);
  if (!are_synced || !is_safe) return;

  while (applied_ < target->step) apply_next();
  granted_ = applied_;
  announce_losses();
  if (const Status cause = std::exchange(step_failure_, {}); !cause.ok()) {
    fail_job({cause.code, fmt::format("step {}: {}", applied_ + 1, cause.message)});
  }
  if (!std::exchange(is_ready_, true)) config_.emit(JobReady{});
  transfers_.answer_from_own();
  serve_application();
  if (roster_.members().empty())
    evaluations_.fail_all({Code::unavailable, "there is no worker to evaluate on"});
  const std::string lack = shortage();
  if (permitted_ <= applied_ && lack.empty()) waiting_since_.reset();
  if (permitted_ <= applied_ || !failure_.ok()) return;
  if (!lack.empty()) return await(lack);
  form_epoch();
}

bool JobCoordinator::gather() {
  std::vector<StateVersion> versions;
  for (const JobWorker& worker : roster_.workers()) {
    if (worker.is_idle()) versions.push_back(worker.connection.version);
  }
  const std::ptrdiff_t answers = std::ssize(versions);
  const StateVersion greatest = best_of(versions);
  if (!greatest.exists() && !disagreement_.ok()) {
    const bool are_all_there = answers + std::ssize(dissenters_) >= config_.expected_members;
    const auto patience = std::min<TimePoint::duration>(time_to_tell_all, config_.timeout);
    if (are_all_there || has_come(started_ + patience)) fail_job(disagreement_);
    return false;
  }
  if (!failure_.ok()) return false;
  // Those who are alive but out of reach may have a later state than any that has been reported.
  if (const std::string lack = lack_of_quorum(greatest.epoch == 0); !lack.empty()) {
    if (has_come(started_ + max_time_as_minority)) quit({Code::aborted, lack});
    return false;
  }
  const bool may_be_complete =
      answers >= config_.expected_members || (greatest.exists() && config_.has_live_nodes);
  if (!may_be_complete &&
      !has_come(started_ + (greatest.exists() ? time_to_offer : config_.timeout))) {
    if (has_come(started_ + time_to_offer) && announced_shortage_.empty()) {
      announce_shortage(
          fmt::format("{} of {} workers are there", answers, config_.expected_members));
    }
    return false;
  }
  if (greatest.step >= config_.first_step) transfers_.own().reset();
  // The last coordinator may not have reported the steps whose results the trainers have kept.
  const std::int64_t step = std::max(greatest.step, config_.first_step);
  std::int64_t reported = step;
  if (step - greatest.step <= 1) reported = results_.first_step().value_or(step + 1) - 1;
  // A worker that was sent its state has no results of the steps in it.
  if (greatest.epoch > 0) reported = std::min(reported, config_.first_step);
  applied_ = granted_ = std::clamp(reported, step - job::kept_results, step);
  config_.emit(JobGathered{applied_, greatest.epoch > 0});
  return is_gathered_ = true;
}

std::optional<StateVersion> JobCoordinator::greatest_version() const {
  std::vector<StateVersion> versions;
  if (transfers_.own()) versions.push_back(transfers_.own()->version);
  for (const JobWorker& worker : roster_.workers()) {
    const StateVersion& version = worker.connection.version;
    if (worker.is_idle() && version.step >= applied_) versions.push_back(version);
  }
  if (versions.empty()) return {};
  return best_of(versions);
}

void JobCoordinator::admit_outsiders(const StateVersion& target) {
  for (JobWorker& worker : roster_.workers()) {
    // A member that was cut off with its coordinator is one step behind at most.
    const StateVersion& version = worker.connection.version;
    if (worker.is_idle() && version.exists() && version.step + 1 >= target.step) admit(worker);
  }
  // A job begins with all its workers. Later ones catch up while the members go on, if they can.
  const bool needs_more = (epoch_ == 0 && target.term == config_.term) || !shortage().empty();
  for (JobWorker& worker : roster_.workers()) {
    const bool is_due = std::exchange(worker.connection.is_due_to_join, false);
    if (is_in<Stage::idle>(worker) && (is_due || needs_more)) admit(worker);
  }
}

bool JobCoordinator::sync_members(const StateVersion& target) {
  std::vector<JobWorker*> donors;
  for (JobWorker& worker : roster_.workers()) {
    if (worker.has(target)) donors.push_back(&worker);
  }
  const bool has_donors = !donors.empty();
  const bool has_own = transfers_.own() && transfers_.own()->version == target;
  bool are_synced = true;
  for (JobWorker* member : roster_.members()) {
    if (member->has(target)) continue;
    are_synced = false;
    if (member->connection.receiving == 0) {
      if (!has_own || (has_donors && member->connection.failed_transfers == 0)) {
        start_transfer(*member, donors);
      } else if (!transfers_.is_serving_own()) {
        transfers_.start_from_own(*member, now());
        set_alarm(now() + config_.timeout);
      }
    }
    if (member->connection.receiving != 0) transfers_.finish(*member, roster_);
  }
  return are_synced;
}

bool JobCoordinator::release_leavers(const StateVersion& target) {
  const bool is_safe = (transfers_.own() && transfers_.own()->version == target) ||
                       any_member([&](const JobWorker& it) { return it.has(target); });
  for (JobWorker& worker : roster_.workers()) {
    if (!worker.connection.is_leaving || !is_in<Stage::idle>(worker)) continue;
    if (is_safe && !transfers_.is_serving(worker) && !transfers_.is_fetched_from(worker)) {
      dismiss(worker);
    } else if (!is_safe && worker.has(target) && !transfers_.is_fetched_from(worker)) {
      transfers_.start_handover(worker, now());
      set_alarm(now() + config_.timeout);
    }
  }
  return is_safe;
}

std::string JobCoordinator::shortage() const {
  const std::size_t members = roster_.members().size();
  if (std::cmp_less(members, config_.min_members)) {
    return fmt::format("{} of at least {} members are there", members, config_.min_members);
  }
  return lack_of_quorum(false);
}

std::string JobCoordinator::lack_of_quorum(bool needs_all) const {
  std::size_t listed = 0;
  std::size_t reached = 0;
  for (const JobWorker& worker : roster_.workers()) {
    listed += worker.is_listed ? 1 : 0;
    reached += worker.is_listed && worker.connection.stage > Stage::connecting ? 1 : 0;
  }
  // There is only one coordinator, so half of them are enough.
  if (!config_.has_live_nodes || (needs_all ? reached : 2 * reached) >= listed) return {};
  return fmt::format("only {} of the {} workers that are alive can be reached", reached, listed);
}

void JobCoordinator::await(const std::string& lack) {
  announce_shortage(lack);
  if (!has_come(waiting_since_.emplace(waiting_since_.value_or(now())) + config_.timeout)) return;
  fail_job(
      {Code::unavailable, fmt::format("{}, after waiting for {:g} s", lack,
                                      std::chrono::duration<double>(config_.timeout).count())});
}

void JobCoordinator::await_state() {
  // One that is receiving has an older state at least, and will soon say which.
  if (any_member([](const JobWorker& it) { return it.connection.receiving != 0; })) return;
  const std::string lack =
      fmt::format("no member is left that has step {}: {}", applied_, last_loss_.message);
  const bool may_return = std::ranges::any_of(
      roster_.workers(), [&](const JobWorker& it) { return it.lost_with_step >= applied_; });
  if (may_return && !has_lost_state_) {
    if (announced_shortage_.empty()) announce_shortage(lack);
    if (!has_come(waiting_since_.emplace(waiting_since_.value_or(now())) + config_.timeout)) return;
  }
  has_lost_state_ = true;
  fail_job({Code::unavailable, lack});
  transfers_.fail_waiting_fetches({Code::unavailable, lack});
  evaluations_.fail_all({Code::unavailable, lack});
}

void JobCoordinator::announce_shortage(const std::string& lack) {
  if (std::exchange(announced_shortage_, lack) == lack) return;
  announce_losses();
  config_.emit(TrainingEvent{"waiting", applied_, roster_.membership().addresses, lack});
}

void JobCoordinator::form_epoch() {
  const std::vector<JobWorker*>& members = roster_.members();
  const int size = static_cast<int>(members.size());
  ++epoch_;
  if (size > 1) group_ = adopt(spawn_open_group(shared_env(), training_group_key, size));
  for (int rank = 0; rank < size; ++rank) {
    JobWorker::Connection& connection = members[rank]->connection;
    connection.stage = Stage::stepping;
    connection.failed_transfers = 0;
    const JoinSpec spec{training_group_key, size, rank, {members[rank]->name(), connection.links}};
    if (group_) send(connection.trainer, JoinEpoch{connection.token, epoch_, {group_, spec}});
    members[rank]->tell(job::Begin{epoch_, rank, size,
                                   connection.reads_rows ? config_.batch_rows : 0,
                                   config_.collects_metadata});
  }
  phase_ = Phase::stepping;
  has_lost_member_ = wants_new_epoch_ = false;
  steps_ahead_ = slow_steps_ahead;
  results_.clear();
  announced_shortage_.clear();
  MembersChanged membership = roster_.membership();
  needs_batches_ = membership.needs_batches;
  config_.emit(membership);
  config_.emit(TrainingEvent{"formed", applied_, std::move(membership.addresses)});
  serve_outsiders();
  step();
}

}  // namespace troupe
