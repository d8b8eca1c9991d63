#include "runtime/formats/saved_model/init_errors.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/functionalize.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/saved_model/restore.hpp"

namespace troupe {

std::set<std::string> handle_names(const Graph& graph) {
  std::set<std::string> names;
  for_each_node(graph, [&](const GraphNode& node) {
    if (is_handle(node)) names.insert(variable_name(node));
  });
  return names;
}

void InitErrors::add(const Graph& graph, const Status& status) {
  const auto error = std::make_shared<InitError>(InitError{status, unsupported_for(graph)});
  // A restore node is left only if its checkpoint entry is at fault, and the status says so.
  error->unsupported.erase(std::string(restored_op));
  for (const std::string& name : handle_names(graph)) init_errors_.try_emplace(name, error);
}

void InitErrors::require_none_in(const Graph& graph) const {
  for (const std::string& name : handle_names(graph)) {
    if (const auto found = init_errors_.find(name); found != init_errors_.end()) {
      const Status& status = found->second->status;
      fail(status.code, "'{}' could not be set: {}", name, status.message);
    }
  }
}

std::set<std::string> InitErrors::unsupported_for(const Graph& graph) const {
  const std::vector<std::string> own = find_unsupported(graph);
  std::set unsupported(own.begin(), own.end());
  for (const std::string& name : handle_names(graph)) {
    if (const auto found = init_errors_.find(name); found != init_errors_.end()) {
      unsupported.insert(found->second->unsupported.begin(), found->second->unsupported.end());
    }
  }
  return unsupported;
}

}  // namespace troupe
