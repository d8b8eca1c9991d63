#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/plan/compile/plan.hpp"
#include "messages/fingerprint.hpp"
#include "troupe/run_metadata.hpp"

namespace troupe {

/// One device's share of a specialised graph. It takes all of that graph's parameters.
struct Piece {
  DevicePtr device;
  Graph graph;
  /// For each of its results, the position among those of the whole.
  std::vector<int> results;
};

struct Placement;
/// Places the nodes of a specialised graph, and cuts it between their devices. `trace` is the one
/// that it was specialised with, if any.
using Splitter = std::vector<Piece> (*)(const Graph& graph, const Placement& placement,
                                        ShapeTrace* trace);

/// Where a function's nodes may go.
struct Placement {
  /// For the nodes that name no device.
  DevicePtr target;
  /// The first is the host, which takes what the target cannot run.
  Devices devices;
  /// Without one, all nodes go to the target.
  Splitter split = nullptr;
  /// Whether a node may go elsewhere if the device that it names is absent or lacks its kernel.
  bool is_soft = false;
};

/// A function, specialised, split and compiled for one set of input shapes.
struct Program {
  struct Part {
    std::shared_ptr<const Plan> plan;
    std::vector<int> results;
  };

  struct Result {
    Device* device = nullptr;
    /// Invalid where it depends on data.
    DType dtype = DType::invalid;
  };

  std::vector<Part> parts;
  std::vector<Result> results;
  /// Set if it was built while metadata was being collected.
  std::optional<RunMetadata::Graphs> graphs;
  mutable std::atomic<bool> are_graphs_taken = false;
};

using ProgramPtr = std::shared_ptr<const Program>;

/// What a body inherits from the function that contains it.
struct Nesting {
  /// How many dynamic regions enclose the body.
  int region_depth = 0;
  /// The total size of the caches of the function and all its bodies.
  std::shared_ptr<std::atomic<std::size_t>> cached_bytes =
      std::make_shared<std::atomic<std::size_t>>(0);
};

class ProgramCache;

/// A functional graph that is compiled on demand for each set of input shapes, with a cache of the
/// resulting programs. All methods are thread-safe.
class JitFunction {
 public:
  /// What a program assumes of one argument.
  struct ArgumentKey {
    TensorType type;
    /// If nonzero, identifies the argument's value, which is folded into the program.
    std::uint64_t constant_id = 0;
    /// If set, the argument is a shape constant, and this is the fingerprint of its value.
    std::optional<Fingerprint> shape_constant;
    friend bool operator==(const ArgumentKey&, const ArgumentKey&) = default;
  };
  using Key = std::vector<ArgumentKey>;

  JitFunction(std::string name, Graph graph, Placement placement, Nesting nesting = {});

  const std::string& name() const { return name_; }
  int parameters() const { return graph_.parameters; }

  /// Returns null if no program for `key` is cached.
  ProgramPtr find(const Key& key);
  ProgramPtr find_or_build(Key key, std::span<const Tensor> arguments, bool collects_graphs);

 private:
  ProgramPtr build(const Key& key, std::span<const Tensor> arguments, bool collects_graphs);

  std::string name_;
  Graph graph_;
  Placement placement_;
  Nesting nesting_;
  /// Guards the templates, and keeps concurrent callers from each packing the same weights.
  std::mutex building_;
  std::shared_ptr<ProgramCache> cache_;
};

}  // namespace troupe
