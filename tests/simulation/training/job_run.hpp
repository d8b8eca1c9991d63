#pragma once

#include "tests/simulation/training/simulated_job.hpp"

namespace troupe::test {

/// Runs a simulated job, and disturbs it as it is told to. Nothing more happens once the job
/// has given up, or an invariant is broken.
class JobRun {
 public:
  JobRun(World& world, Audit& audit, const SimulatedJob::Options& options);

  World& world() const { return *world_; }
  Audit& audit() const { return *audit_; }
  SimulatedJob& job() { return job_; }
  const SimulatedJob::Options& options() const { return options_; }
  TimePoint now() const { return world_->now(); }
  bool has_given_up() const { return has_given_up_; }
  bool is_over() const { return has_given_up_ || !audit_->violation().empty(); }
  /// What the leader has reported, or -1 if there is none.
  std::int64_t steps_done() const;

  /// Steps take no time, so they are allowed a few at a time, when there is something to disturb.
  void allow_steps(int steps);
  /// Lets one event happen, or else a tick pass, and then returns false.
  bool advance();
  /// `is_done` is asked after each tick. It is a violation if that takes too long.
  void run_until(const std::function<bool()>& is_done);
  /// Waits for all faults to heal. Then all live workers must train together, agree, and end.
  void finish();

  /// Starts a worker that is not among the first, after `time`.
  void start_late(int worker, TimePoint::duration time);

  // Faults. The process of the first two starts again after `time`, unless it `stays_away`.
  void crash(int worker, TimePoint::duration time, bool stays_away = false);
  void drain(int worker, TimePoint::duration time, bool stays_away = false);
  void freeze(int process, TimePoint::duration time);
  /// Parts some processes from all others.
  void cut_off(const std::set<int>& side, TimePoint::duration time, bool loses_etcd);
  void cut_pair(int one, int other, TimePoint::duration time);
  void silence_a_link(TimePoint::duration time);
  /// The worker hears of it only after `time`, when it reaches etcd again.
  void revoke_lease(int worker, TimePoint::duration time);

 private:
  bool is_fed() const { return options_.kind == SimulatedJob::Kind::fed; }
  bool can_end(int worker) const;
  void announce(const char* fault, int process, TimePoint::duration time);
  void record(Outage::Kind kind, int process, TimePoint::duration time);
  void partition(int one, int other, TimePoint::duration time);

  void check_failure(const Application& leader);
  void check_state_is_lost(const Application& leader);
  void check_members_lack(const Application& leader);

  World* world_;
  Audit* audit_;
  SimulatedJob::Options options_;
  SimulatedJob job_;
  std::int64_t last_step_ = 0;
  bool is_finishing_ = false;
  bool has_given_up_ = false;
};

struct JobOutcome {
  /// Empty if every invariant has held.
  std::string violation;
  /// What has happened, one line for each thing.
  std::string story;
  /// As in World.
  std::vector<std::size_t> history;
};

/// Makes a world, and has `script` run a job in it. The job is then finished.
JobOutcome run_job(unsigned seed, Tally& tally,
                   const std::function<SimulatedJob::Options(World&)>& pick_options,
                   const std::function<void(JobRun&)>& script);

}  // namespace troupe::test
