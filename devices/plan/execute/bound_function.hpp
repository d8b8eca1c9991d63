#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/core/variable_storage.hpp"
#include "devices/plan/compile/program.hpp"
#include "devices/plan/passes/functionalize.hpp"

namespace troupe {

/// A function that is bound to its devices, and refers to its variables by name.
struct PlacedFunction {
  PlacedFunction(std::string name, const Graph& graph, Placement placement);

  /// How many of a program's results are variable updates. The function's outputs follow them.
  int state_results() const {
    return static_cast<int>(variables.writes.size() + (2 * row_writes.size()));
  }

  /// The indices in `variables.writes` of variables that get only row updates. See
  /// `defer_row_updates`.
  std::vector<int> row_writes;
  VariableUse variables;
  bool has_side_effects;
  /// Whether it has no side effects other than giving variables whole new values.
  bool only_replaces_variables;
  /// The inputs that name the groups of its collectives. GPU programs constant-fold their values.
  std::vector<int> group_parameters;
  JitFunction jit;
  /// Whether lists and optionals may be among its results, as an eager call's may.
  bool may_return_variants = false;

 private:
  PlacedFunction(std::string name, FunctionalGraph function, Placement placement);
};

/// A program with the arguments of one call, which include the variables' values.
struct BoundCall {
  ProgramPtr program;
  std::vector<Tensor> arguments;
};

/// A placed function that is also bound to its variables. All methods are thread-safe.
class BoundFunction {
 public:
  BoundFunction(std::shared_ptr<PlacedFunction> placed,
                FunctionRef<VariableStoragePtr(const std::string&)> variable_named);

  const std::string& name() const { return placed_->jit.name(); }
  VariableStorage::Span writes() const { return writes_; }
  bool has_side_effects() const { return placed_->has_side_effects; }

  /// Binds a call if its program is already compiled, which takes almost no time.
  std::optional<BoundCall> try_bind(std::span<const Tensor> inputs) const;
  /// Binds a call, and compiles its program if necessary.
  BoundCall bind(std::span<const Tensor> inputs, bool collects_graphs = false) const;

  /// Whether the program's result at `position` is an output, and not a variable's new value.
  bool is_output(int position) const { return position >= placed_->state_results(); }
  /// Does the part of `commit` that can be slow or fail. It changes no variable.
  void prepare_commit(std::span<Tensor> results) const;
  /// Stores the variables' new values from a program's `results`, and returns the outputs.
  std::vector<Tensor> commit(std::vector<Tensor> results) const;
  /// A `commit` for a call without write locks or row updates, which leaves the outputs in
  /// `results`. It fails unless `writes()` are still at `version`, which predates the binding.
  bool try_commit(std::vector<Tensor>& results, std::uint64_t version) const;

 private:
  void check_results(std::span<const Tensor> results) const;
  std::span<Tensor> new_values_in(std::span<Tensor> results) const;
  std::vector<VariableStorage::RowUpdate> row_updates_in(std::span<const Tensor> results) const;
  JitFunction::Key gather_arguments(std::span<const Tensor> inputs,
                                    std::vector<Tensor>& arguments) const;

  std::shared_ptr<PlacedFunction> placed_;
  std::vector<VariableStoragePtr> reads_;
  std::vector<VariableStoragePtr> writes_;
  /// For each of `reads_`, whether it is also written, and so must not be folded.
  std::vector<bool> is_written_;
};

}  // namespace troupe
