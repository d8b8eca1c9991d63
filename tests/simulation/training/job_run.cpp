#include "tests/simulation/training/job_run.hpp"

#include "actors/links/link_failures.hpp"
#include "tests/simulation/training/ledger.hpp"
//
#include <caf/actor_registry.hpp>

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

/// The steps that are left for the time after the faults, and those of them that all must take.
constexpr std::int64_t steps_to_finish = 12;
constexpr std::int64_t final_steps = 2;
constexpr std::size_t max_moments = 1'000'000;

}  // namespace

JobRun::JobRun(World& world, Audit& audit, const SimulatedJob::Options& options)
    : world_(&world), audit_(&audit), options_(options), job_(world, audit, options) {}

std::int64_t JobRun::steps_done() const {
  return job_.leader() != nullptr ? job_.leader()->steps_done() : -1;
}

void JobRun::allow_steps(int steps) {
  last_step_ = std::min(last_step_ + steps, ledger::max_steps - steps_to_finish);
  job_.train_until(last_step_);
}

bool JobRun::advance() {
  if (is_over()) return false;
  const bool has_run = world_->run(1);
  if (!has_run) {
    world_->stall(World::tick);
    job_.tick();
    // Workers that return should meet members that are stepping.
    const bool has_healed = audit_->outages().any_since(
        now() - World::tick, [&](const Outage& it) { return it.end <= now(); });
    if (has_healed && !is_finishing_ && steps_done() == last_step_) allow_steps(3);
  }
  audit_->watch_workers();
  if (job_.leader() != nullptr && !job_.leader()->failure().ok()) check_failure(*job_.leader());
  return has_run;
}

void JobRun::run_until(const std::function<bool()>& is_done) {
  const TimePoint deadline = now() + (6 * SimulatedJob::timeout);
  while (!is_over()) {
    if (!advance() && is_done()) return;
    audit_->check(now() < deadline, "the job hangs");
    audit_->check(audit_->moment() < max_moments, "the job is busy for ever");
  }
}

void JobRun::finish() {
  is_finishing_ = true;
  const auto is_calm = [&] {
    const Application* leader = job_.leader();
    return leader != nullptr && leader->is_ready() && leader->is_idle() && job_.is_settled() &&
           !audit_->outages().any_since(now());
  };
  const auto is_whole = [&] {
    return is_calm() && job_.leader()->members() == job_.live_workers();
  };
  // A job that takes no steps need not take in new members.
  TimePoint next_step_at = now();
  run_until([&] {
    if (is_whole()) return true;
    if (is_calm() && now() >= next_step_at) {
      next_step_at = now() + (last_step_ % 2 == 0 ? 1s : 15s);
      job_.train_until(last_step_ = std::min(last_step_ + 1, ledger::max_steps - final_steps));
    }
    return false;
  });
  job_.train_until(last_step_ += final_steps);
  run_until([&] {
    if (!is_whole() || steps_done() < last_step_) return false;
    if (job_.leader()->compared() == job_.live_workers()) return true;
    job_.leader()->compare_members();
    return false;
  });
  if (is_over()) return;
  job_.leader()->end_job();
  world_->pass(1s);
  audit_->check(job_.leader() == nullptr, "the coordinator outlives its job");
  audit_->check(job_.has_dismissed_all(), "a trainer outlives its job");
  audit_->count("jobs that finished");
}

void JobRun::start_late(int worker, TimePoint::duration time) {
  // Its absence may leave the job short of members, but loses no state.
  record(Outage::Kind::drain, worker, time);
  job_.start_at(worker, now() + time);
}

// Faults

void JobRun::announce(const char* fault, int process, TimePoint::duration time) {
  audit_->note(process, fmt::format("{} for {} ms", fault, time / 1ms));
  audit_->count("faults");
  audit_->count("faults of a coordinator",
                job_.leader() != nullptr && job_.leader()->id().process == process);
}

void JobRun::record(Outage::Kind kind, int process, TimePoint::duration time) {
  audit_->outages().add({kind, process, 0, now(), now() + time});
}

bool JobRun::can_end(int worker) const {
  return job_.live_workers().contains(worker) && !job_.is_draining(worker);
}

void JobRun::crash(int worker, TimePoint::duration time, bool stays_away) {
  if (!can_end(worker)) return;
  announce("crashes", worker, time);
  record(Outage::Kind::crash, worker, time);
  if (!stays_away) job_.start_at(worker, now() + time);
  job_.crash(worker);
}

void JobRun::drain(int worker, TimePoint::duration time, bool stays_away) {
  if (!can_end(worker) || world_->network().is_frozen(worker)) return;
  announce("drains", worker, time);
  record(Outage::Kind::drain, worker, time);
  if (!stays_away) job_.start_at(worker, now() + time);
  job_.drain(worker);
}

void JobRun::freeze(int process, TimePoint::duration time) {
  if (process != SimulatedJob::feeder && !job_.live_workers().contains(process)) return;
  announce("freezes", process, time);
  record(Outage::Kind::freeze, process, time);
  world_->network().freeze(process, time);
}

void JobRun::partition(int one, int other, TimePoint::duration time) {
  if (one == other) return;
  audit_->note(one, fmt::format("cannot reach {}", other));
  audit_->outages().add({Outage::Kind::partition, one, other, now(), now() + time});
  world_->network().partition(one, other, time);
}

void JobRun::cut_off(const std::set<int>& side, TimePoint::duration time, bool loses_etcd) {
  announce(loses_etcd ? "is cut off, also from etcd," : "is cut off", *side.begin(), time);
  for (const int process : side) {
    if (loses_etcd && options_.kind == SimulatedJob::Kind::elected)
      job_.cut_from_etcd(process, now() + time);
    if (is_fed() && !side.contains(SimulatedJob::feeder))
      partition(process, SimulatedJob::feeder, time);
    for (int other = 1; other <= options_.workers; ++other) {
      if (!side.contains(other)) partition(process, other, time);
    }
  }
}

void JobRun::cut_pair(int one, int other, TimePoint::duration time) {
  if (one != other) announce("is cut off from one other", one, time);
  partition(one, other, time);
}

void JobRun::silence_a_link(TimePoint::duration time) {
  announce("a connection is silent", 0, time);
  record(Outage::Kind::silent_link, 0, time);
  world_->network().delay_one(world_->pick(SIZE_MAX), time);
}

void JobRun::revoke_lease(int worker, TimePoint::duration time) {
  announce("loses its lease, and etcd", worker, time);
  job_.revoke_lease(worker);
  job_.cut_from_etcd(worker, now() + time);
}

// Giving up

void JobRun::check_failure(const Application& leader) {
  has_given_up_ = true;
  const std::string& reason = leader.failure().message;
  const Outages& outages = audit_->outages();
  const auto is_of_network = [](const Outage& it) {
    return it.kind != Outage::Kind::crash && it.kind != Outage::Kind::drain &&
           it.kind != Outage::Kind::no_etcd;
  };
  if (reason.starts_with("no member is left")) {
    audit_->count("jobs that lost their state");
    check_state_is_lost(leader);
  } else if (reason.find("after waiting") != std::string::npos) {
    audit_->count("jobs that lacked members");
    check_members_lack(leader);
  } else if (is_fed() && !leader.is_ready()) {
    audit_->count("jobs that lost a node while they started");
    audit_->check(outages.any_since({}), "the job has not started: {}", reason);
  } else {
    audit_->count("jobs that lacked links");
    audit_->check(outages.any_since(now() - SimulatedNetwork::peer_timeout, is_of_network) &&
                      is_transient(leader.failure()),
                  "the job has failed: {}", reason);
  }
}

void JobRun::check_state_is_lost(const Application& leader) {
  const int coordinator = leader.id().process;
  const Outages& outages = audit_->outages();
  const auto may_lose_state = [&](const Outage& it) {
    return !is_fed() || (it.kind != Outage::Kind::drain && it.process != coordinator) ||
           it.kind == Outage::Kind::partition;
  };
  audit_->check(outages.any_since({}, may_lose_state),
                "the state is lost, although workers have only drained or waited");
  const TimePoint since = now() - SimulatedNetwork::peer_timeout - 1s;
  const std::int64_t step = leader.steps_done();
  for (const int worker : job_.live_workers()) {
    audit_->check(outages.have_parted(coordinator, worker, since) || job_.step_of(worker) < step,
                  "the job has given up, although worker {} has step {}", worker, step);
  }
}

void JobRun::check_members_lack(const Application& leader) {
  const TimePoint since = now() - SimulatedJob::timeout + 5s;
  const auto usable = std::ranges::count_if(job_.live_workers(), [&](int worker) {
    return !job_.is_draining(worker) && !audit_->outages().any_since(since, [&](const Outage& it) {
      return it.concerns(worker) ||
             (it.kind == Outage::Kind::freeze && it.concerns(leader.id().process));
    });
  });
  audit_->check(usable < options_.min_members || 2 * usable < std::ssize(leader.listed()),
                "the job has given up, although {} workers were there", usable);
}

JobOutcome run_job(unsigned seed, Tally& tally,
                   const std::function<SimulatedJob::Options(World&)>& pick_options,
                   const std::function<void(JobRun&)>& script) {
  World world(seed, seed % 2 == 0);
  Audit audit(world, tally);
  const std::size_t actors = world.system().registry().running();
  {
    JobRun run(world, audit, pick_options(world));
    script(run);
    run.finish();
  }
  world.run();
  audit.check(world.system().registry().running() == actors, "an actor was left behind");
  return {audit.violation(), audit.story(), world.history()};
}

}  // namespace troupe::test
