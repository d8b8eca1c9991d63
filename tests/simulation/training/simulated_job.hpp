#pragma once

#include "tests/simulation/training/application.hpp"
#include "tests/simulation/training/leases.hpp"

namespace troupe::test {

/// A job's processes, and what `troupe train` does around their actors: it starts coordinators,
/// keeps their leases, and ends processes that have drained. Workers are numbered from 1.
class SimulatedJob {
 public:
  enum class Kind : std::uint8_t {
    /// One coordinator, in a process of its own, feeds plain nodes.
    fed,
    /// Workers read their own rows. Each process that worker 1 has starts a coordinator.
    launched,
    /// The same, but etcd elects the coordinators.
    elected,
  };

  struct Options {
    Kind kind = Kind::fed;
    int workers = 1;
    /// The others start when they are told to.
    int first_workers = 1;
    int min_members = 1;
    bool has_ballast = false;
    /// A coordinator notices that it has lost its lease in one of so many ticks.
    std::size_t ticks_to_notice = 1;
    /// Plants a split brain.
    bool gives_all_one_term = false;
  };

  /// Longer than a coordinator ignores a worker that has failed to join.
  static constexpr std::chrono::seconds timeout{40};
  /// The process of a fed job's coordinator.
  static constexpr int feeder = 9;

  SimulatedJob(World& world, Audit& audit, const Options& options);
  SimulatedJob(const SimulatedJob&) = delete;
  SimulatedJob& operator=(const SimulatedJob&) = delete;
  ~SimulatedJob();

  /// Must follow each tick of the clock.
  void tick();
  void train_until(std::int64_t step);

  void start_at(int worker, TimePoint time) { processes_.at(worker).start_at = time; }
  void crash(int worker);
  /// The process ends when it has drained, or after the timeout.
  void drain(int worker);
  void cut_from_etcd(int worker, TimePoint until);
  void revoke_lease(int worker) { leases_.revoke(worker); }
  /// Has a hosted trainer's state checked, as it would be saved without a coordinator.
  void read_state(int worker);

  /// The latest coordinator, unless it has ended.
  Application* leader() const;
  std::set<int> live_workers() const;
  bool is_draining(int worker) const { return processes_.at(worker).drained.has_value(); }
  /// Whether no process is about to start or end, and the leader has no rival.
  bool is_settled() const;
  /// The step that a live worker's trainer has, or -1. It runs the world.
  std::int64_t step_of(int worker) const;
  /// Whether all live workers have been told that the job has succeeded, and have let it go.
  bool has_dismissed_all() const;

 private:
  struct Process {
    std::shared_ptr<LocalNode> node;
    std::shared_ptr<TrainerHost> host;
    std::optional<Future<TrainerActor>> starting;
    TrainerActor trainer;
    std::shared_ptr<Application> application;
    TimePoint start_at = TimePoint::max();
    std::optional<Future<>> drained;
    TimePoint drain_deadline;
    TimePoint reaches_etcd_at;
    TimePoint campaigns_at;
  };

  void start(int number);
  void coordinate(int number);
  void tick(int number, Process& process);
  void keep_lease(int number, Process& process);
  void step_down(int number, Process& process);

  World* world_;
  Audit* audit_;
  Options options_;
  std::map<int, Process> processes_;
  Leases leases_;
  std::uint64_t coordinators_ = 0;
  std::shared_ptr<Application> latest_;
  std::int64_t last_step_ = 0;
};

}  // namespace troupe::test
