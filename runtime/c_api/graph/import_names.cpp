#include "runtime/c_api/graph/import_names.hpp"

#include <unordered_set>

#include "messages/support/fail.hpp"

namespace troupe::c_api {
namespace {

/// Parts of the form [A-Za-z0-9.][A-Za-z0-9._/-]*, with ">" between them.
bool is_valid_node_name(std::string_view name) {
  bool is_first = true;
  for (const char c : name) {
    const bool may_start =
        (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.';
    if (!may_start && (is_first || (c != '_' && c != '/' && c != '-' && c != '>'))) return false;
    is_first = c == '>';
  }
  return !is_first;
}

/// The nodes' names and their scopes, such as "a" and "a/b" for "a/b/c".
std::unordered_set<std::string_view> names_and_scopes(const schema::Graph& graph) {
  std::unordered_set<std::string_view> names;
  for (const schema::Node& node : graph.node()) {
    std::string_view name = node.name();
    while (names.insert(name).second) name = name.substr(0, name.rfind('/'));
  }
  return names;
}

/// Adds the first suffix of "_1", "_2" and so on that makes the name free.
template <class IsTaken>
std::string with_free_suffix(const std::string& name, IsTaken is_taken) {
  for (int suffix = 1;; ++suffix) {
    std::string candidate = fmt::format("{}_{}", name, suffix);
    if (!is_taken(candidate)) return candidate;
  }
}

}  // namespace

std::vector<std::string> imported_names(const schema::Graph& source,
                                        const TF_ImportGraphDefOptions& options,
                                        const TF_Graph& graph) {
  const auto existing = names_and_scopes(graph.definition);
  std::unordered_set<std::string_view> arriving;
  if (!existing.empty() && (options.uniquify_names || options.uniquify_prefix)) {
    arriving = names_and_scopes(source);
  }
  std::string prefix = options.prefix;
  if (!prefix.empty()) {
    if (prefix.ends_with('/')) prefix.pop_back();
    require(is_valid_node_name(prefix), "'{}' is not a valid prefix for nodes", options.prefix);
    if (options.uniquify_prefix && existing.contains(prefix)) {
      prefix = with_free_suffix(prefix, [&](const std::string& name) {
        return existing.contains(name) || arriving.contains(name);
      });
    }
    prefix += '/';
  }
  const auto is_taken = [&](const std::string& name) {
    return existing.contains(prefix + name) || arriving.contains(name);
  };
  std::vector<std::string> names;
  for (const schema::Node& node : source.node()) {
    const std::string& name = node.name();
    require(is_valid_node_name(name), "'{}' is not a valid name for a node", name);
    if (options.uniquify_names && existing.contains(prefix + name)) {
      names.push_back(prefix + with_free_suffix(name, is_taken));
    } else if (options.uniquify_names || !prefix.empty()) {
      names.push_back(prefix + name);
    } else {
      require(!existing.contains(name), "the graph already has a node or a scope called '{}'",
              name);
    }
  }
  return names;
}

}  // namespace troupe::c_api
