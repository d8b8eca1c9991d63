#include "runtime/core/function_library.hpp"

#include "actors/eager/function_def.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

bool FunctionLibrary::add(const FunctionDefPtr& definition) {
  const std::string& name = definition->name;
  require(find_op(name) == nullptr, "'{}' is the name of an op", name);
  const Fingerprint body = definition->fingerprint();
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.try_emplace(name, Entry{definition}).first->second;
  require(entry.definition == definition || entry.definition->fingerprint() == body,
          "function '{}' exists with another body", name);
  return ++entry.references == 1;
}

FunctionDefPtr FunctionLibrary::remove(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  require(found != entries_.end(), "there is no function '{}'", name);
  if (--found->second.references > 0) return nullptr;
  return entries_.extract(found).mapped().definition;
}

FunctionDefPtr FunctionLibrary::find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : found->second.definition;
}

std::vector<std::string> FunctionLibrary::names() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  for (const auto& [name, entry] : entries_) all.push_back(name);
  return all;
}

}  // namespace troupe
