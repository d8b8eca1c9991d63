#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>

#include "devices/plan/execute/bound_function.hpp"
#include "messages/graph/module.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// A module on one device, with variables of its own.
class LoadedModule {
 public:
  LoadedModule(const Module& module, const Placement& placement);

  /// Throws the error that the function failed to load with, if any. Other functions are
  /// unaffected.
  std::shared_ptr<BoundFunction> function(const std::string& name) const;
  /// A variable that is neither initialised nor used gets a new, empty storage.
  VariableStoragePtr variable(const std::string& name) const;
  /// Every variable that has a value, in host memory.
  VariableValues values() const;

 private:
  std::shared_ptr<BoundFunction> load(const std::string& name, const Graph& graph,
                                      const Placement& placement);

  std::map<std::string, VariableStoragePtr> storages_;
  std::map<std::string, std::variant<Status, std::shared_ptr<BoundFunction>>> functions_;
};

}  // namespace troupe
