#include "tests/simulation/training/audit.hpp"

#include "actors/training/job_codec.hpp"
#include "tests/simulation/training/ledger.hpp"

namespace troupe::test {

void Audit::note(int process, const std::string& text) {
  const std::chrono::duration<double> time = world_->now().time_since_epoch();
  story_ += fmt::format("{:7.2f} s, process {}: {}\n", time.count(), process, text);
}

void Audit::count(const char* what, bool has_happened) {
  if (has_happened) ++(*tally_)[what];
}

// Workers

void Audit::add_worker(int process, std::shared_ptr<TrainerHost> host) {
  workers_[process] = std::make_shared<Worker>(Worker{std::move(host)});
}

void Audit::watch_workers() {
  for (const auto& [process, worker] : workers_) watch(process, *worker);
}

void Audit::watch(int process, Worker& worker) {
  const TrainerHost::Standing standing = worker.host->standing();
  if (standing.term > worker.term) {
    worker.term = standing.term;
    worker.version_at_term = worker.version;
    worker.late_steps = 0;
  }
  if (std::exchange(worker.version, standing.version) == standing.version) return;
  // The first to have a version has taken that step itself. One step may have been running when the
  // later term came.
  const bool is_first = versions_.insert(standing.version).second;
  if (!is_first || standing.version.term >= worker.term) return;
  check(++worker.late_steps <= 1,
        "split brain: worker {} has taken step {} for term {} after it had heard of term {}",
        process, standing.version.step, standing.version.term, worker.term);
}

void Audit::watch_packet(std::uint64_t token, const Packet& packet) {
  static const std::size_t snapshot_end = job::Message(job::SnapshotEnd{}).index();
  static const std::size_t replay = job::Message(job::Replay{}).index();
  if (packet.key == snapshot_end) snapshot_links_.insert(token);
  if (packet.key != replay) return;
  // The packet of a collective may have the same key.
  catch_status([&] {
    const auto step = std::get<job::Replay>(job::from_packet(packet));
    count("steps replayed of a group of one", step.tensors.at("group_size").values<int>()[0] == 1);
    count(snapshot_links_.contains(token) ? "steps replayed after a snapshot"
                                          : "steps replayed instead of a snapshot");
  });
}

void Audit::check_state(const Snapshot& state) {
  const std::int64_t step = state.version.step;
  count("states checked");
  if (!check(ledger::is_state_after(state.variables, step),
             "a state does not have each row of steps 1 to {} once, in order", step)) {
    return;
  }
  const std::int64_t lineage = state.variables.at("lineage").values<std::int64_t>()[0];
  check(lineages_.try_emplace(state.version, lineage).first->second == lineage,
        "two replicas differ that both have step {} of term {}, epoch {}", step, state.version.term,
        state.version.epoch);
}

// Coordinators

Audit::Workers Audit::check_epoch(const CoordinatorId& coordinator, const TrainingEvent& formed) {
  // Once a term has begun an epoch, steps may be under way, and any who return must follow those.
  const std::uint64_t last_to_form = have_formed_.empty() ? 0 : *have_formed_.rbegin();
  const bool must_keep_log =
      have_formed_.insert(coordinator.number).second && last_to_form == last_new_step_.term;
  Workers members;
  for (const std::string& address : formed.nodes) {
    const auto found = workers_.find(Address::parse(address).port);
    if (found == workers_.end()) continue;
    const Worker& worker = *members.emplace_back(found->second);
    const StateVersion& had = worker.version_at_term;
    if (!must_keep_log || worker.term != coordinator.term || had.term != last_new_step_.term)
      continue;
    check(formed.step >= std::min(had.step, last_new_step_.step),
          "term {} goes on from step {}, although {} had step {}, and step {} is in the log",
          coordinator.term, formed.step, address, had.step, last_new_step_.step);
  }
  return members;
}

void Audit::check_majority(const CoordinatorId& coordinator, const std::vector<int>& listed,
                           const std::map<int, TimePoint>& losses) {
  constexpr std::chrono::seconds time_to_notice{1};
  const TimePoint now = world_->now();
  const auto lost = std::ranges::count_if(listed, [&](int process) {
    const bool has_noticed = losses.contains(process) && losses.at(process) > now - time_to_notice;
    const TimePoint since = now - SimulatedNetwork::peer_timeout -
                            (has_noticed ? std::chrono::seconds(0) : time_to_notice);
    return process != coordinator.process &&
           outages_.has_been_cut(coordinator.process, process, since, now);
  });
  check(2 * lost <= std::ssize(listed), "term {} has formed an epoch without {} of {} live workers",
        coordinator.term, lost, listed.size());
}

void Audit::check_progress(const CoordinatorId& coordinator, const Workers& members,
                           std::size_t permitted_at) {
  for (const std::shared_ptr<Worker>& worker : members) {
    worker->progress.try_emplace(coordinator.number, moment());
    const auto& [latest, since] = *worker->progress.rbegin();
    check(latest == coordinator.number || permitted_at < since,
          "split brain: coordinators {} and {} both make progress with one worker",
          coordinator.number, latest);
  }
}

// The log and the save

bool Audit::open_log(const CoordinatorId& coordinator, std::int64_t step) {
  if (coordinator.term < fence_) return false;
  fence_ = coordinator.term;
  check(step <= logged_, "the log ends with step {}, but term {} reports only the steps after {}",
        logged_, coordinator.term, step);
  return true;
}

bool Audit::log_step(const CoordinatorId& coordinator, std::int64_t step, bool is_new) {
  if (coordinator.term < fence_) return false;
  count("steps logged by a successor", !is_new && step > logged_);
  count("logged steps taken again", is_new && step <= logged_);
  logged_ = std::max(logged_, step);
  if (is_new) last_new_step_ = {coordinator.term, 0, step};
  return true;
}

void Audit::save(const CoordinatorId& coordinator, const Snapshot& state) {
  if (coordinator.term == fence_) saved_ = state;
}

}  // namespace troupe::test
