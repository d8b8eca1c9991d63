#pragma once

#include <memory>

#include "devices/ops/communication/collective.hpp"
#include "messages/support/runner.hpp"

namespace troupe::test {

/// A GPU for each node of a simulation, with an interconnect that behaves like NCCL. It sums
/// int64, and fails the test if ranks launch in different orders. A launch whose peer has aborted
/// hangs, fails, or succeeds with garbage. It must outlive the simulation.
class SimulatedGpus {
 public:
  SimulatedGpus(int nodes, unsigned seed);
  SimulatedGpus(const SimulatedGpus&) = delete;
  SimulatedGpus& operator=(const SimulatedGpus&) = delete;
  ~SimulatedGpus();

  /// `request` as a run on that node's GPU would make it. Launches end in tasks of `runner`.
  Collective place(int node, Collective request, Runner& runner);

  /// Sets the GPU's hardware id, which at first is the node's number plus 1.
  void set_identity(int node, std::int64_t identity);
  /// Makes the node's next launch fail or hang.
  void break_next_launch(int node);
  /// The peers' launches end, and this rank's only after `release_rank`.
  void hold_rank(int rank);
  void release_rank();
  /// Withdraws the faults that have yet to happen.
  void clear_faults();

  /// Counts over all nodes: the launches so far, those that have neither ended nor been aborted,
  /// and the communicators that exist.
  int launches() const;
  int unfinished() const;
  int communicators() const;

 private:
  struct Fabric;
  class Gpu;
  class Rank;

  std::unique_ptr<Fabric> fabric_;
};

}  // namespace troupe::test
