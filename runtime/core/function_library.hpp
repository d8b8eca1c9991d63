#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace troupe {

struct FunctionDef;
using FunctionDefPtr = std::shared_ptr<const FunctionDef>;

/// A context's functions by name, each with a count of references. Any thread may use it.
class FunctionLibrary {
 public:
  /// Returns whether this is its first reference.
  bool add(const FunctionDefPtr& definition);
  /// Returns the function if that was its last reference.
  FunctionDefPtr remove(std::string_view name);
  /// Null for an unknown name.
  FunctionDefPtr find(std::string_view name) const;
  std::vector<std::string> names() const;

 private:
  struct Entry {
    FunctionDefPtr definition;
    std::size_t references = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace troupe
