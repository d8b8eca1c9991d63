#pragma once

#include <random>

#include "messages/support/simulator.hpp"
#include "runtime/core/local_node.hpp"
#include "tests/simulation/network.hpp"
//
#include <caf/scheduler/test_coordinator.hpp>

namespace troupe::test {

/// Processes with their real actors, on this thread and a simulated clock. A seeded generator picks
/// what happens next: an actor takes a message, a compute task runs, or the network delivers
/// something. While it exists, this thread's waits run the simulation.
class World final : public Simulator {
 public:
  /// How much time passes at once when nothing else can happen.
  static constexpr std::chrono::milliseconds tick{250};

  /// With `sends_inline`, the generator also picks which senders run their receivers' handlers.
  World(unsigned seed, bool sends_inline);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  /// The processes must have been destroyed.
  ~World() override;

  /// Starts a process whose port is `process`.
  std::shared_ptr<LocalNode> start_process(int process);
  /// Ends a process at once. Nobody hears of it but through the loss of its connections.
  void crash(int process, const LocalNode& node);
  /// Runs `action` now. The actors that it spawns belong to `process`, and are frozen with it.
  void run_in(int process, const Task& action);
  SimulatedNetwork& network() { return network_; }
  caf::actor_system& system() { return system_; }
  /// Its tasks run when the generator picks them.
  Runner& runner() const { return *runner_; }
  /// The same for tasks that wait while the network has `process` frozen.
  std::shared_ptr<ThreadPool> runner_of(int process) const;

  /// A number below `count`.
  std::size_t pick(std::size_t count) { return history_.emplace_back(random_() % count); }
  /// Every choice that the generator has made.
  const std::vector<std::size_t>& history() const { return history_; }

  /// Stops after `events`, or when nothing can happen until time passes, and then returns false.
  bool run(std::size_t events = SIZE_MAX);
  /// Lets time pass while nobody gets to run.
  void stall(TimePoint::duration time);
  /// Lets time pass while everybody does.
  void pass(TimePoint::duration time);

  TimePoint now() const override { return scheduler_->clock().now(); }
  void advance() override;
  bool allows_inline() override { return sends_inline_ && pick(2) == 0; }
  std::uint64_t next_token() override { return tokens_(); }

 private:
  class ProcessRunner;
  /// Each with its process.
  using Tasks = std::deque<std::pair<int, Task>>;

  /// Stands for the test itself, which is never frozen.
  static constexpr int no_process = -1;

  struct Config : caf::actor_system_config {
    Config() { set("scheduler.policy", caf::atom("testing")); }
  };

  /// With `only`, no other process gets to run.
  bool run_one(std::optional<int> only = {});
  int owner_of(caf::resumable* job) const;
  /// Gives the actors that have been spawned since the last call to `process`.
  void assign_new_actors(int process);

  std::mt19937 random_;
  std::mt19937_64 tokens_;
  bool sends_inline_;
  std::vector<std::size_t> history_;
  Config config_;
  caf::actor_system system_{config_};
  caf::scheduler::test_coordinator* scheduler_;
  SimulatedNetwork network_{system_};
  std::shared_ptr<Tasks> tasks_ = std::make_shared<Tasks>();
  std::shared_ptr<ThreadPool> runner_ = runner_of(no_process);
  /// The process of each actor, by its id.
  std::vector<int> owners_;
  /// What may happen next: indices into the jobs, the tasks and the inboxes, one after the other.
  std::vector<std::size_t> choices_;
};

}  // namespace troupe::test
