#include "devices/plan/execute/bound_function.hpp"

#include <algorithm>
#include <utility>

#include "devices/ops/schema/lowering.hpp"
#include "devices/plan/compile/collective_keys.hpp"
#include "devices/plan/passes/row_updates.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

PlacedFunction::PlacedFunction(std::string name, const Graph& graph, Placement placement)
    : PlacedFunction(std::move(name), functionalize(graph), std::move(placement)) {}

PlacedFunction::PlacedFunction(std::string name, FunctionalGraph function, Placement placement)
    : row_writes(placement.target->is_host() ? defer_row_updates(function) : std::vector<int>()),
      variables(std::move(function.variables)),
      has_side_effects(!variables.writes.empty() || troupe::has_side_effects(function.graph)),
      only_replaces_variables(row_writes.empty() && !troupe::has_side_effects(function.graph)),
      group_parameters(placement.target->is_host() ? std::vector<int>()
                                                   : find_group_parameters(function.graph)),
      jit(std::move(name), std::move(function.graph), std::move(placement)) {}

BoundFunction::BoundFunction(std::shared_ptr<PlacedFunction> placed,
                             FunctionRef<VariableStoragePtr(const std::string&)> variable_named)
    : placed_(std::move(placed)) {
  const VariableUse& use = placed_->variables;
  for (const std::string& variable : use.writes) writes_.push_back(variable_named(variable));
  for (const std::string& variable : use.reads) {
    reads_.push_back(variable_named(variable));
    is_written_.push_back(std::ranges::binary_search(use.writes, variable));
  }
}

std::optional<BoundCall> BoundFunction::try_bind(std::span<const Tensor> inputs) const {
  BoundCall call;
  call.program = placed_->jit.find(gather_arguments(inputs, call.arguments));
  if (!call.program) return {};
  return call;
}

BoundCall BoundFunction::bind(std::span<const Tensor> inputs, bool collects_graphs) const {
  BoundCall call;
  JitFunction::Key key = gather_arguments(inputs, call.arguments);
  call.program = placed_->jit.find_or_build(std::move(key), call.arguments, collects_graphs);
  return call;
}

void BoundFunction::check_results(std::span<const Tensor> results) const {
  if (placed_->may_return_variants) return;
  if (std::ranges::count(results, DType::variant, &Tensor::dtype) > 0) {
    fail(Code::unimplemented,
         "a tensor list, optional or tensor array cannot be an output or a variable's value in a "
         "signature, or in a call that makes a tensor array or a stack");
  }
}

void BoundFunction::prepare_commit(std::span<Tensor> results) const {
  check_results(results);
  for (const VariableStorage::RowUpdate& update : row_updates_in(results)) {
    writes_[update.variable]->make_writable(results[update.variable]);
  }
}

std::vector<VariableStorage::RowUpdate> BoundFunction::row_updates_in(
    std::span<const Tensor> results) const {
  std::vector<VariableStorage::RowUpdate> updates;
  for (std::size_t next = writes_.size(); const int storage : placed_->row_writes) {
    if (results[next].shape().elements() > 0) {
      updates.push_back({storage, results[next], results[next + 1]});
    }
    next += 2;
  }
  return updates;
}

std::span<Tensor> BoundFunction::new_values_in(std::span<Tensor> results) const {
  // An uninitialised variable stays so if the branch that assigns it is not taken.
  for (Tensor& value : results.first(writes_.size())) {
    if (is_no_value(type_of(value))) value = {};
  }
  return results.first(writes_.size());
}

std::vector<Tensor> BoundFunction::commit(std::vector<Tensor> results) const {
  check_results(results);
  if (writes_.empty()) return results;
  VariableStorage::write(writes_, new_values_in(results), row_updates_in(results));
  results.erase(results.begin(), results.begin() + placed_->state_results());
  return results;
}

bool BoundFunction::try_commit(std::vector<Tensor>& results, std::uint64_t version) const {
  check_results(results);
  if (writes_.empty()) return true;
  if (!VariableStorage::try_exchange(writes_, new_values_in(results), version)) return false;
  results.erase(results.begin(), results.begin() + std::ssize(writes_));
  return true;
}

JitFunction::Key BoundFunction::gather_arguments(std::span<const Tensor> inputs,
                                                 std::vector<Tensor>& arguments) const {
  const std::size_t total = placed_->jit.parameters();
  require(inputs.size() + reads_.size() == total, "expected {} inputs, got {}",
          total - reads_.size(), inputs.size());
  JitFunction::Key key;
  key.reserve(total);
  arguments.reserve(total);
  for (const Tensor& input : inputs) {
    key.push_back({type_of(input)});
    arguments.push_back(input);
  }
  for (const int index : placed_->group_parameters) {
    if (index < std::ssize(inputs)) key[index].constant_id = constant_id_of_key(inputs[index]);
  }
  std::vector<VariableStorage::Contents> storages = VariableStorage::read(reads_);
  for (std::size_t i = 0; i < storages.size(); ++i) {
    auto& [value, constant_id] = storages[i];
    if (value.dtype() == DType::invalid) value = no_value();
    key.push_back({type_of(value), is_written_[i] ? 0 : constant_id});
    arguments.push_back(std::move(value));
  }
  return key;
}

}  // namespace troupe
