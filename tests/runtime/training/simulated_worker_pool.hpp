#pragma once

#include <optional>
#include <random>
#include <set>

#include "tests/runtime/training/simulated_replica.hpp"

namespace troupe::test {

/// Nodes on one thread and a simulated clock, with new actors for each epoch. Around each of the
/// coordinator's actions, a seeded generator lets those actors run, delivers or delays the members'
/// responses, and kills, freezes, cuts off and revives them. A violated invariant throws
/// std::logic_error.
class SimulatedWorkerPool final : public WorkerPool {
 public:
  SimulatedWorkerPool(const std::vector<std::string>& nodes, unsigned seed);

  /// Of every thousand events, about this many are faults. With 0, all nodes come back,
  /// and every pause ends.
  void set_fault_rate(unsigned per_thousand);
  /// Whether the last epoch had a member that could still be reached at its end.
  bool had_survivor() const { return had_survivor_; }
  /// The survivors that have been neither added nor excluded since.
  const std::set<std::string>& unplaced_survivors() const { return unplaced_survivors_; }
  /// Epochs in which a step has failed on a live member, since a step was last applied.
  int broken_epochs() const { return broken_epochs_; }
  /// Steps that recovery has adopted although some member had not committed them.
  int adopted_steps() const { return adopted_steps_; }
  int faults() const { return faults_; }
  /// What the members of a new epoch must be given.
  void expect(TrainingState state) { expected_ = std::move(state); }

  void add_worker(const std::string& node, const TrainingState& state) override;
  void form_group() override;
  void start(std::int64_t step) override;
  void await(std::int64_t step) override;
  TrainingStep pop_result(std::int64_t step) override;
  void abort_epoch() override;
  std::int64_t last_committed_step(int rank) override;
  TrainingState fetch(int rank) override;
  void reset() override;
  void start_probing(const std::string& node, Timeout pause) override;
  std::vector<std::string> take_reachable(Timeout timeout, const std::stop_token& stop) override;
  Time now() const override { return now_; }

 private:
  struct Node {
    bool is_up = true;
    /// Set while the coordinator has left it out: when it may turn up again.
    std::optional<Time> probed_from;
  };

  struct Member {
    std::string node;
    SimulatedReplica replica;
    /// The last step whose response has reached the coordinator.
    std::int64_t answered = 0;
    /// A member that is only cut off from the coordinator goes on computing.
    bool is_running = true;
    bool is_reachable = true;
  };

  bool one_in(std::size_t count) { return random_() % count == 0; }
  /// Lets a few events happen.
  void pass_time();
  void advance(Member& member) const;
  void inject_fault(const std::string& node);
  void cut_off(int rank);
  /// Throws a failure that the coordinator could have heard of by now, if there is one.
  void report_failure() const;
  const Member& reach(int rank);

  std::mt19937 random_;
  unsigned fault_rate_ = 0;
  Time now_;
  int actions_ = 0;
  std::map<std::string, Node> nodes_;
  TrainingState expected_;

  std::int64_t epoch_ = 1;
  std::vector<Member> members_;
  /// Set once the group is formed.
  std::optional<Simulation> world_;
  std::int64_t started_ = 0;
  bool is_broken_ = false;
  bool is_aborted_ = false;

  bool had_survivor_ = true;
  std::set<std::string> unplaced_survivors_;
  int broken_epochs_ = 0;
  int adopted_steps_ = 0;
  int faults_ = 0;
};

}  // namespace troupe::test
