#pragma once

#include "devices/plan/execute/bound_function.hpp"
#include "devices/plan/execute/single_kernel_plan.hpp"
#include "messages/graph/fingerprint.hpp"

namespace troupe {

struct Declaration;

/// A placed op or function. It knows the resources that it declares by the numbers that follow
/// those of its inputs.
struct PlacedCall : PlacedFunction {
  using PlacedFunction::PlacedFunction;

  std::vector<std::shared_ptr<const Declaration>> declarations;
  /// The devices of the variables and of the tables that it is the first to declare.
  Device* variable_device = nullptr;
  Device* table_device = nullptr;
};

/// An op or a function, placed and compiled for one set of inputs. It knows the inputs that are
/// variables as "#0", "#1" and so on, by position, and holds none of them.
struct CachedKernel {
  /// If it is set, the entry only records that the op's shape rule needs this input's value too.
  std::optional<int> needed_input;
  /// The id of its function, or 0 for an op.
  std::uint64_t function = 0;
  Fingerprint key;
  /// The key without dtypes and shapes. Kernels with the same placement key share their placed
  /// function.
  Fingerprint placement_key;

  /// For an op, its device. For a function, the device of the nodes that name none.
  Device* device = nullptr;
  std::shared_ptr<PlacedCall> placed;
  /// An expensive function's program has only its results here. The placed function caches the
  /// rest.
  ProgramPtr program;
  /// A kernel that `resize` has made has this, and neither `placed` nor `program`.
  std::optional<SingleKernelPlan> single_kernel;
  /// The op's node, if `resize` can make the entries for other sizes from this one.
  std::shared_ptr<const GraphNode> resizable_node;
  /// For an op, the inputs that are on another device.
  std::vector<int> misplaced;

  static std::string variable_name(std::size_t input) { return '#' + std::to_string(input); }
  /// The inverse of `variable_name`. Throws for a variable that a graph has named itself.
  static std::size_t variable_input(const std::string& name);
};

using CachedKernelPtr = std::shared_ptr<const CachedKernel>;

}  // namespace troupe
