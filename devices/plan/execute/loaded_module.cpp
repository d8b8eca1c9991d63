#include "devices/plan/execute/loaded_module.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

LoadedModule::LoadedModule(const Module& module, const Placement& placement) {
  for (const auto& [name, value] : module.variables) {
    storages_[name] = VariableStorage::constant_until_written(value);
  }
  for (const auto& [name, graph] : module.functions) {
    try {
      functions_[name] = load(name, graph, placement);
    } catch (const Error& error) {
      functions_[name] = error.status();
    }
  }
}

std::shared_ptr<BoundFunction> LoadedModule::load(const std::string& name, const Graph& graph,
                                                  const Placement& placement) {
  require_supported(graph);
  auto placed = std::make_shared<PlacedFunction>(name, graph, placement);
  placed->variables.require_none_returned();
  return std::make_shared<BoundFunction>(std::move(placed), [this](const std::string& variable) {
    VariableStoragePtr& storage = storages_[variable];
    if (!storage) storage = std::make_shared<VariableStorage>();
    return storage;
  });
}

std::shared_ptr<BoundFunction> LoadedModule::function(const std::string& name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) fail(Code::not_found, "there is no function '{}'", name);
  if (const auto* failure = std::get_if<Status>(&found->second)) throw Error(*failure);
  return std::get<std::shared_ptr<BoundFunction>>(found->second);
}

VariableStoragePtr LoadedModule::variable(const std::string& name) const {
  const auto found = storages_.find(name);
  return found != storages_.end() ? found->second : std::make_shared<VariableStorage>();
}

VariableValues LoadedModule::values() const {
  std::vector<VariableStoragePtr> all;
  for (const auto& [name, storage] : storages_) all.push_back(storage);
  const std::vector<VariableStorage::Contents> contents = VariableStorage::read(all);
  VariableValues values;
  auto next = contents.begin();
  for (const auto& [name, storage] : storages_) {
    const Tensor& value = next++->value;
    if (value.dtype() != DType::invalid) values[name] = to_host(value);
  }
  return values;
}

}  // namespace troupe
