#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "devices/cell.hpp"
#include "messages/call.hpp"
#include "messages/graph.hpp"

namespace troupe::test {

/// Nodes with their real actors, on one thread and a simulated clock. A seeded generator picks what
/// happens next: an actor takes a message, a compute task runs, or a link delivers a parcel.
class Simulation {
 public:
  static constexpr int group_key = 1;
  /// Set when the call ends.
  using Result = std::shared_ptr<std::optional<Outcome>>;

  /// Starts the nodes, called "rank 0" and so on, and forms one group of them.
  Simulation(int nodes, unsigned seed);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  Result call(int node, const Graph& graph, std::vector<Tensor> inputs,
              std::chrono::seconds timeout = std::chrono::seconds(60));
  /// Ties a graph to a node's devices and to variables, for any number of calls.
  std::shared_ptr<Callable> bind(int node, const Graph& graph,
                                 const std::map<std::string, CellPtr>& variables) const;
  Result call(int node, std::shared_ptr<Callable> function, std::vector<Tensor> inputs,
              std::chrono::seconds timeout, std::stop_token stop);
  void kill(int node);

  /// Stops after `events`, or when nothing can happen until time passes.
  void run(std::size_t events = SIZE_MAX);
  void pass(std::chrono::seconds time);

  /// Every choice that the generator has made.
  const std::vector<std::size_t>& history() const;

 private:
  struct World;
  std::unique_ptr<World> world_;
};

}  // namespace troupe::test
