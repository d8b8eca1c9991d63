#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace troupe::c_api {

/// The one namespace that a function's arguments, results and nodes share. Programs call functions
/// by these names, so they are the ones that TensorFlow picks.
class LocalNames {
 public:
  /// Takes exactly `name`, and returns whether it was free.
  bool reserve(const std::string& name);
  /// Takes `name`, with a suffix such as "_0" if that is needed.
  std::string for_node(const std::string& name);
  /// Likewise, for the name of a node that has been changed to match [a-z][a-z0-9_]*.
  std::string for_argument(std::string_view node_name);

 private:
  /// Each name that is taken, and the first suffix that has not been tried with it.
  std::unordered_map<std::string, int> next_suffix_;
};

}  // namespace troupe::c_api
