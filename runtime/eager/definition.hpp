#pragma once

#include "messages/fingerprint.hpp"
#include "runtime/eager/slot.hpp"
#include "runtime/remote/cut_cache.hpp"
#include "runtime/remote/tasks.hpp"

namespace troupe {

class KernelCache;

/// What is behind a GraphFunction. Its kernels leave the cache with it.
struct Definition {
  /// The graph's last parameters are `its_captures`.
  Definition(std::string its_name, Graph its_graph, std::vector<SlotPtr> its_captures,
             std::weak_ptr<KernelCache> cache);
  Definition(const Definition&) = delete;
  Definition& operator=(const Definition&) = delete;
  ~Definition();

  int inputs() const { return graph.parameters - static_cast<int>(captures.size()); }
  /// Equal for the same graph on the same captures.
  Fingerprint fingerprint() const;

  const std::string name;
  const Graph graph;
  /// Variables, and values of an enclosing trace.
  const std::vector<SlotPtr> captures;
  const bool has_side_effects;
  /// Never 0, and never used again.
  const std::uint64_t id;
  const NamedTasks tasks;
  mutable Twins twins;
  mutable CutCache cuts;

 private:
  std::weak_ptr<KernelCache> cache_;
};

}  // namespace troupe
