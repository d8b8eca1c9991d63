#pragma once

#include "devices/plan/execute/bound_function.hpp"
#include "devices/plan/execute/single_kernel_plan.hpp"
#include "messages/fingerprint.hpp"

namespace troupe {

/// An op or a function, placed and compiled for one set of inputs. It knows the inputs that are
/// variables as "#0", "#1" and so on, by position, and holds none of them.
struct Instance {
  /// If it is set, this is only a note that the op's shape rule needs the value of that input too.
  std::optional<int> needed_input;
  /// The id of its function, or 0 for an op.
  std::uint64_t function = 0;
  Fingerprint key;
  /// The same without dtypes and shapes. A function's instances share their routine by it.
  Fingerprint routine_key;

  /// For an op, its device. For a function, that of the nodes which name none.
  Device* device = nullptr;
  std::shared_ptr<PlacedFunction> routine;
  /// Unless it is brief, a function's has no parts: those are for its routine to keep or drop.
  ProgramPtr program;
  std::optional<SingleKernelPlan> single_kernel;
  /// For an op, the inputs that are on another device.
  std::vector<int> misplaced;

  static std::string variable_name(std::size_t input) { return '#' + std::to_string(input); }
  /// The reverse. Throws for a variable that a graph has named itself.
  static std::size_t variable_input(const std::string& name);
};

using InstancePtr = std::shared_ptr<const Instance>;

}  // namespace troupe
