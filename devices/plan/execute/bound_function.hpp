#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "devices/core/variable_storage.hpp"
#include "devices/plan/compile/program.hpp"
#include "devices/plan/passes/functionalize.hpp"

namespace troupe {

/// A function that is tied to its devices, and knows its variables by name.
struct PlacedFunction {
  PlacedFunction(std::string name, const Graph& graph, Placement placement);

  /// How many of its programs' results are for variables. The outputs follow.
  int state_results() const {
    return static_cast<int>(variables.writes.size() + (2 * row_writes.size()));
  }

  /// Those of `variables.writes` of which it writes only rows; see `keep_rows_aside`.
  std::vector<int> row_writes;
  VariableUse variables;
  bool has_side_effects;
  /// The inputs that name its collectives' groups. An accelerator's programs fold their values.
  std::vector<int> group_parameters;
  JitFunction programs;

 private:
  PlacedFunction(std::string name, FunctionalGraph function, Placement placement);
};

/// A program with the arguments of one call, the variables' values among them.
struct BoundCall {
  ProgramPtr program;
  std::vector<Tensor> arguments;
};

/// A routine that is tied to its variables too. Any thread may call any method.
class BoundFunction {
 public:
  BoundFunction(std::shared_ptr<PlacedFunction> routine,
                FunctionRef<VariableStoragePtr(const std::string&)> variable_named);

  const std::string& name() const { return routine_->programs.name(); }
  VariableStorage::Span writes() const { return writes_; }
  bool has_side_effects() const { return routine_->has_side_effects; }

  /// Binds a call if its program is at hand, which takes next to no time.
  std::optional<BoundCall> try_bind(std::span<const Tensor> inputs) const;
  /// Binds a call, building its program if need be.
  BoundCall bind(std::span<const Tensor> inputs, bool collects_graphs = false) const;

  /// Whether the program's result at `position` is an output, and not a variable's new value.
  bool is_output(int position) const { return position >= routine_->state_results(); }
  /// Does the part of `commit` that can take long, or fail. It changes no variable.
  void prepare_commit(std::span<Tensor> results) const;
  /// Stores the variables' new values from a program's `results`, and returns the outputs.
  std::vector<Tensor> commit(std::vector<Tensor> results) const;

 private:
  std::vector<VariableStorage::RowUpdate> row_updates_in(std::span<const Tensor> results) const;
  JitFunction::Key gather_arguments(std::span<const Tensor> inputs,
                                    std::vector<Tensor>& arguments) const;

  std::shared_ptr<PlacedFunction> routine_;
  std::vector<VariableStoragePtr> reads_;
  std::vector<VariableStoragePtr> writes_;
  /// For each of `reads_`, whether it is also written, and so must not be folded.
  std::vector<bool> rewritten_;
};

}  // namespace troupe
