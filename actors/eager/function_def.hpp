#pragma once

#include "actors/eager/handle_data.hpp"
#include "actors/eager/named_tasks.hpp"
#include "messages/graph/fingerprint.hpp"
#include "messages/support/lru_cache.hpp"

namespace troupe {

class BoundFunction;
class KernelCache;
struct TaskPartitions;

/// A function that calls can name: a graph, or a signature of a loaded model. It must be owned by a
/// shared pointer. Its kernels leave the cache with it.
struct FunctionDef : std::enable_shared_from_this<FunctionDef> {
  /// The graph's last parameters are `its_captures`.
  FunctionDef(std::string its_name, Graph its_graph, std::vector<HandleDataPtr> its_captures,
              std::weak_ptr<KernelCache> cache, std::vector<DType> its_input_dtypes = {});
  /// A signature of a model in this process.
  explicit FunctionDef(std::shared_ptr<BoundFunction> function);
  /// A signature of a model on a node.
  FunctionDef(std::string its_name, bool is_stateful, RemoteRefPtr model);
  FunctionDef(const FunctionDef&) = delete;
  FunctionDef& operator=(const FunctionDef&) = delete;
  ~FunctionDef();

  int inputs() const { return graph.parameters - static_cast<int>(captures.size()); }
  /// Throws InvalidArgument if a ready input does not fit `input_dtypes`.
  void check_dtypes(std::span<const HandleDataPtr> handles) const;
  /// Equal for the same graph on the same captures.
  Fingerprint fingerprint() const;
  /// Drops its kernels, its partitions and its copies on nodes.
  void drop_caches() const;

  const std::string name;
  const Graph graph{};
  /// Variables, and values of an enclosing trace.
  const std::vector<HandleDataPtr> captures;
  const bool has_side_effects;
  const std::uint64_t id = next_id();
  const NamedTasks tasks{};
  /// What the first inputs must be, where that is not DType::invalid.
  const std::vector<DType> input_dtypes{};
  /// Whether its graph has ops such as VarHandleOp.
  const bool declares_resources = false;

  /// A signature has `bound` or `remote_model` instead of a graph. Loading its model has placed it
  /// and bound its variables, so a call passes neither a device nor captures, however many
  /// variables it has.
  const std::shared_ptr<BoundFunction> bound;
  const RemoteRefPtr remote_model;

  mutable Mirrors mirrors;
  mutable std::mutex partitions_mutex;
  /// Caches the function's latest partitionings between tasks.
  mutable LruCache<Fingerprint, std::shared_ptr<const TaskPartitions>, Fingerprint::Hash>
      partitions{16};

 private:
  std::weak_ptr<KernelCache> cache_;
};

using FunctionDefPtr = std::shared_ptr<const FunctionDef>;

}  // namespace troupe
