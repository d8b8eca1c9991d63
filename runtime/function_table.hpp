#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace troupe {

struct Definition;
using DefinitionPtr = std::shared_ptr<const Definition>;

/// A context's functions by name, each with a count of references. Any thread may use it.
class FunctionTable {
 public:
  /// Returns whether this is its first reference.
  bool add(const DefinitionPtr& definition);
  /// Returns the function if that was its last reference.
  DefinitionPtr remove(std::string_view name);
  /// Null for an unknown name.
  DefinitionPtr find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  struct Entry {
    DefinitionPtr definition;
    std::size_t references = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace troupe
