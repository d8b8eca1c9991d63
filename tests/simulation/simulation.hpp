#pragma once

#include "devices/ops/communication/collective.hpp"
#include "devices/plan/execute/bound_function.hpp"
#include "tests/simulation/world.hpp"

namespace troupe::test {

struct Outcome {
  Status status;
  std::vector<Tensor> outputs;
};

/// Simulated nodes whose sessions form one group.
class Simulation {
 public:
  static constexpr int group_key = 1;

  /// Set when the call ends.
  using Result = std::shared_ptr<std::optional<Outcome>>;

  /// Starts the nodes, called "rank 0" and so on, and deals them out to so many hosts.
  Simulation(int nodes, unsigned seed, int hosts = 1);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  Result call(int node, const Graph& graph, std::vector<Tensor> inputs,
              std::chrono::seconds timeout = std::chrono::seconds(60));
  /// Ties a graph to a node's devices and to variables, for any number of calls.
  std::shared_ptr<BoundFunction> bind(
      int node, const Graph& graph,
      const std::map<std::string, VariableStoragePtr>& variables) const;
  Result call(int node, std::shared_ptr<BoundFunction> function, std::vector<Tensor> inputs,
              std::chrono::seconds timeout, std::stop_token stop);
  /// Enters a collective without a step, as a direct call does.
  Result enter(int node, Collective request,
               std::chrono::seconds timeout = std::chrono::seconds(60));

  void kill(int node);
  /// Holds up one of the open links. After four seconds, both its ends lose it.
  void silence_a_link(std::chrono::seconds time);

  // The rest is as in World.
  bool run(std::size_t events = SIZE_MAX) { return world_->run(events); }
  void stall(std::chrono::milliseconds time) { world_->stall(time); }
  void pass(std::chrono::seconds time) { world_->pass(time); }
  std::size_t writes() const { return world_->network().writes(); }
  Runner& runner() const { return world_->runner(); }
  const std::vector<std::size_t>& history() const { return world_->history(); }

 private:
  struct Rank {
    std::shared_ptr<LocalNode> node;
    SessionActor session;
  };

  std::unique_ptr<World> world_;
  std::vector<Rank> ranks_;
  GroupActor group_;
};

}  // namespace troupe::test
