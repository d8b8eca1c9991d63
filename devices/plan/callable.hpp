#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/plan/plan.hpp"
#include "devices/plan/purify.hpp"
#include "devices/variables.hpp"

namespace troupe {

/// One device's share of a specialised graph. It takes all of that graph's parameters.
struct Piece {
  DevicePtr device;
  Graph graph;
  /// For each of its results, the position among those of the whole.
  std::vector<int> results;
};

/// Places the nodes of a specialised graph on `target` or `host`, and cuts it between them.
using Splitter = std::vector<Piece> (*)(Graph graph, const DevicePtr& target,
                                        const DevicePtr& host);

/// A function, specialised, split and compiled for one set of input shapes.
struct Program {
  struct Part {
    std::shared_ptr<const Plan> plan;
    std::vector<int> results;
  };

  std::vector<Part> parts;
  int result_count = 0;
};

/// A program with the arguments of one call, the variables' values among them.
struct Invocation {
  std::shared_ptr<const Program> program;
  std::vector<Tensor> arguments;
};

/// A function that is tied to its variables and its device. It keeps a program for each of the
/// input shapes that it has seen lately. Any thread may call any method.
class Callable {
 public:
  static constexpr std::size_t max_programs = 16;

  struct Placement {
    DevicePtr target;
    DevicePtr host;
    Splitter split;
  };

  /// Throws Unimplemented, naming them all, if `graph` has unsupported ops.
  Callable(std::string name, const Graph& graph, std::shared_ptr<Variables> variables,
           Placement placement);

  const std::string& name() const { return name_; }
  std::span<Variables::Cell* const> writes() const { return writes_; }
  bool has_side_effects() const { return has_side_effects_; }

  /// Binds a call if its program is at hand, which takes next to no time.
  std::optional<Invocation> try_bind(std::span<const Tensor> inputs);
  /// Binds a call, building its program if need be.
  Invocation bind(std::span<const Tensor> inputs);

  /// Whether the program's result at `position` is an output, and not a variable's new value.
  bool is_output(int position) const { return position >= std::ssize(writes_); }
  /// Stores the variables' new values from a program's `results`, and returns the outputs.
  std::vector<Tensor> commit(std::vector<Tensor> results);

 private:
  /// What a program assumes of one argument.
  struct Assumption {
    TensorType type;
    /// A variable that has never been written, and that this function does not write, is folded
    /// into the program. The first write then makes the program stale.
    bool folded = false;

    friend bool operator==(const Assumption&, const Assumption&) = default;
  };
  using Key = std::vector<Assumption>;

  Key gather_arguments(std::span<const Tensor> inputs, std::vector<Tensor>& arguments) const;
  std::shared_ptr<const Program> find(const Key& key);
  std::shared_ptr<const Program> build(const Key& key, std::span<const Tensor> arguments) const;

  std::string name_;
  PureFunction function_;
  std::shared_ptr<Variables> variables_;
  Placement placement_;
  std::vector<Variables::Cell*> reads_;
  std::vector<Variables::Cell*> writes_;
  /// For each of `reads_`, whether it is also written.
  std::vector<bool> rewritten_;
  bool has_side_effects_ = false;

  std::mutex mutex_;
  /// The most recently used first.
  std::list<std::pair<Key, std::shared_ptr<const Program>>> programs_;
};

}  // namespace troupe
