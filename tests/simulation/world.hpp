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
  /// With `sends_inline`, the generator also picks which senders run their receivers' handlers.
  World(unsigned seed, bool sends_inline);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  /// The processes must have been destroyed.
  ~World() override;

  /// Starts a process whose port is `process`.
  std::shared_ptr<LocalNode> start_process(int process);
  SimulatedNetwork& network() { return network_; }
  caf::actor_system& system() { return system_; }
  /// Its tasks run when the generator picks them.
  Runner& runner() const { return *compute_; }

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

 private:
  struct TaskList final : ThreadPool {
    void post(Task task) override { tasks.push_back(std::move(task)); }
    void stop() override {}

    std::deque<Task> tasks;
  };

  struct Config : caf::actor_system_config {
    Config() { set("scheduler.policy", caf::atom("testing")); }
  };

  bool run_one();

  std::mt19937 random_;
  bool sends_inline_;
  std::vector<std::size_t> history_;
  Config config_;
  caf::actor_system system_{config_};
  caf::scheduler::test_coordinator* scheduler_;
  SimulatedNetwork network_{system_};
  std::shared_ptr<TaskList> compute_ = std::make_shared<TaskList>();
};

}  // namespace troupe::test
