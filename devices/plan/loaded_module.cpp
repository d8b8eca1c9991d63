#include "devices/plan/loaded_module.hpp"

#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"

namespace troupe {

LoadedModule::LoadedModule(const Module& module, const Placement& placement) {
  for (const auto& [name, value] : module.variables) {
    cells_[name] = Cell::constant_until_written(value);
  }
  for (const auto& [name, graph] : module.functions) {
    try {
      functions_[name] = load(name, graph, placement);
    } catch (const Error& error) {
      functions_[name] = error.status();
    }
  }
}

std::shared_ptr<Callable> LoadedModule::load(const std::string& name, const Graph& graph,
                                             const Placement& placement) {
  require_supported(graph);
  auto routine = std::make_shared<Routine>(name, graph, placement);
  routine->variables.require_none_returned();
  return std::make_shared<Callable>(std::move(routine), [this](const std::string& variable) {
    CellPtr& cell = cells_[variable];
    if (!cell) cell = std::make_shared<Cell>();
    return cell;
  });
}

std::shared_ptr<Callable> LoadedModule::function(const std::string& name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) fail(Code::not_found, "there is no function '{}'", name);
  if (const auto* failure = std::get_if<Status>(&found->second)) throw Error(*failure);
  return std::get<std::shared_ptr<Callable>>(found->second);
}

CellPtr LoadedModule::cell(const std::string& name) const {
  const auto found = cells_.find(name);
  return found != cells_.end() ? found->second : std::make_shared<Cell>();
}

VariableValues LoadedModule::values() const {
  std::vector<CellPtr> all;
  for (const auto& [name, cell] : cells_) all.push_back(cell);
  const std::vector<Cell::Contents> contents = Cell::read(all);
  VariableValues values;
  auto next = contents.begin();
  for (const auto& [name, cell] : cells_) {
    const Tensor& value = next++->value;
    if (value.dtype() != DType::invalid) values[name] = to_host(value);
  }
  return values;
}

}  // namespace troupe
