#include "devices/plan/loaded_module.hpp"

#include "messages/fail.hpp"

namespace troupe {

LoadedModule::LoadedModule(const Module& module, const Callable::Placement& placement)
    : variables_(std::make_shared<Variables>(module.variables)) {
  for (const auto& [name, graph] : module.functions) {
    try {
      functions_[name] = std::make_shared<Callable>(name, graph, variables_, placement);
    } catch (const Error& error) {
      functions_[name] = error.status();
    }
  }
}

std::shared_ptr<Callable> LoadedModule::function(const std::string& name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) fail(Code::not_found, "there is no function '{}'", name);
  if (const auto* failure = std::get_if<Status>(&found->second)) throw Error(*failure);
  return std::get<std::shared_ptr<Callable>>(found->second);
}

}  // namespace troupe
