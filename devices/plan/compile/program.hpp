#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/plan/compile/plan.hpp"
#include "devices/plan/partition/placer.hpp"
#include "messages/graph/fingerprint.hpp"
#include "troupe/run_metadata.hpp"

namespace troupe {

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
