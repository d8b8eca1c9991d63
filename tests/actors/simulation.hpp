#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "devices/core/variable_storage.hpp"
#include "devices/ops/communication/collective.hpp"
#include "messages/call.hpp"
#include "messages/graph.hpp"

namespace troupe::test {

/// Nodes with their real actors, on one thread and a simulated clock. A seeded generator picks what
/// happens next: an actor takes a message, a compute task runs, or a link delivers a packet.
class Simulation {
 public:
  static constexpr int group_key = 1;
  /// Set when the call ends.
  using Result = std::shared_ptr<std::optional<Outcome>>;

  /// Starts the nodes, called "rank 0" and so on, and forms one group of them.
  /// They are dealt out to so many hosts.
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
  void kill(int node);

  /// Enters a collective without a step, as a direct call does.
  Result enter(int node, Collective request,
               std::chrono::seconds timeout = std::chrono::seconds(60));
  /// Holds up one of the open links. After four seconds, both its ends lose it.
  void silence_a_link(std::chrono::seconds time);

  /// Stops after `events`, or when nothing can happen until time passes, and then returns false.
  bool run(std::size_t events = SIZE_MAX);
  /// Lets time pass while nobody gets to run.
  void stall(std::chrono::milliseconds time);
  void pass(std::chrono::seconds time);

  /// How many writes, of one packet or of several, all links have made.
  std::size_t writes() const;

  /// Its tasks run when the generator picks them.
  Runner& runner() const;

  /// Every choice that the generator has made.
  const std::vector<std::size_t>& history() const;

 private:
  struct World;
  std::unique_ptr<World> world_;
};

}  // namespace troupe::test
