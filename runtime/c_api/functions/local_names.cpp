#include "runtime/c_api/functions/local_names.hpp"

namespace troupe::c_api {

bool LocalNames::reserve(const std::string& name) {
  return next_suffix_.try_emplace(name, 0).second;
}

std::string LocalNames::for_node(const std::string& name) {
  std::string candidate = name;
  while (!reserve(candidate)) candidate = name + '_' + std::to_string(next_suffix_[name]++);
  return candidate;
}

std::string LocalNames::for_argument(std::string_view node_name) {
  std::string name;
  // Not <cctype>, whose answers depend on the program's locale.
  for (const char c : node_name) {
    if (c >= 'a' && c <= 'z') {
      name += c;
    } else if (c >= 'A' && c <= 'Z') {
      name += static_cast<char>(c - 'A' + 'a');
    } else if (!name.empty()) {
      name += c >= '0' && c <= '9' ? c : '_';
    }
  }
  return for_node(name.empty() ? "unknown" : name);
}

}  // namespace troupe::c_api
