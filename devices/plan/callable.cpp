#include "devices/plan/callable.hpp"

#include <algorithm>
#include <utility>

#include "devices/ops/lowering.hpp"
#include "devices/plan/collective_keys.hpp"
#include "devices/plan/row_updates.hpp"
#include "messages/fail.hpp"

namespace troupe {

Routine::Routine(std::string name, const Graph& graph, Placement placement)
    : Routine(std::move(name), purify(graph), std::move(placement)) {}

Routine::Routine(std::string name, PureFunction function, Placement placement)
    : row_writes(placement.target->is_host() ? keep_rows_aside(function) : std::vector<int>()),
      variables(std::move(function.variables)),
      has_side_effects(!variables.writes.empty() || troupe::has_side_effects(function.graph)),
      group_parameters(placement.target->is_host() ? std::vector<int>()
                                                   : find_group_parameters(function.graph)),
      programs(std::move(name), std::move(function.graph), std::move(placement)) {}

Callable::Callable(std::shared_ptr<Routine> routine,
                   FunctionRef<CellPtr(const std::string&)> cell_named)
    : routine_(std::move(routine)) {
  const VariableUse& use = routine_->variables;
  for (const std::string& variable : use.writes) writes_.push_back(cell_named(variable));
  for (const std::string& variable : use.reads) {
    reads_.push_back(cell_named(variable));
    rewritten_.push_back(std::ranges::binary_search(use.writes, variable));
  }
}

std::optional<Invocation> Callable::try_bind(std::span<const Tensor> inputs) const {
  Invocation invocation;
  invocation.program = routine_->programs.find(gather_arguments(inputs, invocation.arguments));
  if (!invocation.program) return {};
  return invocation;
}

Invocation Callable::bind(std::span<const Tensor> inputs, bool collects_graphs) const {
  Invocation invocation;
  Programs::Key key = gather_arguments(inputs, invocation.arguments);
  invocation.program =
      routine_->programs.find_or_build(std::move(key), invocation.arguments, collects_graphs);
  return invocation;
}

void Callable::prepare_commit(std::span<Tensor> results) const {
  for (const Cell::RowUpdate& update : row_updates_in(results)) {
    writes_[update.cell]->make_writable(results[update.cell]);
  }
}

std::vector<Cell::RowUpdate> Callable::row_updates_in(std::span<const Tensor> results) const {
  std::vector<Cell::RowUpdate> updates;
  for (std::size_t next = writes_.size(); const int cell : routine_->row_writes) {
    if (results[next].shape().elements() > 0) {
      updates.push_back({cell, results[next], results[next + 1]});
    }
    next += 2;
  }
  return updates;
}

std::vector<Tensor> Callable::commit(std::vector<Tensor> results) const {
  if (writes_.empty()) return results;
  // A branch that is not taken hands back what it was given.
  for (Tensor& value : std::span(results).first(writes_.size())) {
    if (is_no_value(type_of(value))) value = {};
  }
  Cell::write(writes_, results, row_updates_in(results));
  results.erase(results.begin(), results.begin() + routine_->state_results());
  return results;
}

Programs::Key Callable::gather_arguments(std::span<const Tensor> inputs,
                                         std::vector<Tensor>& arguments) const {
  const std::size_t total = routine_->programs.parameters();
  require(inputs.size() + reads_.size() == total, "expected {} inputs, got {}",
          total - reads_.size(), inputs.size());
  Programs::Key key;
  key.reserve(total);
  arguments.reserve(total);
  for (const Tensor& input : inputs) {
    key.push_back({type_of(input)});
    arguments.push_back(input);
  }
  for (const int index : routine_->group_parameters) {
    if (index < std::ssize(inputs)) key[index].constant_id = constant_id_of_key(inputs[index]);
  }
  std::vector<Cell::Contents> cells = Cell::read(reads_);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    auto& [value, constant_id] = cells[i];
    if (value.dtype() == DType::invalid) value = no_value();
    key.push_back({type_of(value), rewritten_[i] ? 0 : constant_id});
    arguments.push_back(std::move(value));
  }
  return key;
}

}  // namespace troupe
