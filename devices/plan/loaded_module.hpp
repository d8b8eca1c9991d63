#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>

#include "devices/plan/callable.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// A module on one device, with variables of its own.
class LoadedModule {
 public:
  LoadedModule(const Module& module, const Callable::Placement& placement);

  /// Throws why the function cannot run, if it cannot. The others are not affected.
  std::shared_ptr<Callable> function(const std::string& name) const;
  const Variables& variables() const { return *variables_; }

 private:
  std::shared_ptr<Variables> variables_;
  std::map<std::string, std::variant<Status, std::shared_ptr<Callable>>> functions_;
};

}  // namespace troupe
