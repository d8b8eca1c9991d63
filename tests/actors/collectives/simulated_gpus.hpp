#pragma once

#include <memory>

#include "devices/ops/communication/collective.hpp"
#include "messages/call.hpp"

namespace troupe::test {

/// A card for each node of a simulation, with an interconnect that behaves like NCCL. It sums
/// int64, and fails the test if ranks launch in different orders. A launch whose peer has aborted
/// hangs, fails, or succeeds with garbage. It must outlive the simulation.
class SimulatedGpus {
 public:
  SimulatedGpus(int nodes, unsigned seed);
  SimulatedGpus(const SimulatedGpus&) = delete;
  SimulatedGpus& operator=(const SimulatedGpus&) = delete;
  ~SimulatedGpus();

  /// `request` as a run on that node's card would make it. Launches end in tasks of `runner`.
  Collective place(int node, Collective request, Runner& runner);

  /// At first it is the node's number plus 1.
  void set_identity(int node, std::int64_t identity);
  /// It fails or hangs.
  void spoil_next_launch(int node);
  /// Its peers' launches end, and its own only after the release.
  void hold_rank(int rank);
  void release_rank();
  /// Withdraws the faults that have yet to happen.
  void calm_down();

  /// Over all nodes: those so far, those that have neither ended nor been aborted, and the
  /// communicators that exist.
  int launches() const;
  int unfinished() const;
  int communicators() const;

 private:
  struct Fabric;
  class Card;
  class Rank;

  std::unique_ptr<Fabric> fabric_;
};

}  // namespace troupe::test
