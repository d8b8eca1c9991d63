#include "runtime/c_api/files/file_ops.hpp"

#include <algorithm>
#include <mutex>

#include "devices/ops/schema/custom.hpp"
#include "devices/ops/schema/refusal.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/op_tables.hpp"

namespace troupe::c_api {
namespace {

bool has_file_ops(const Graph& graph) {
  bool is_found = false;
  for_each_node(graph, [&](const GraphNode& node) {
    is_found = is_found || find_file_op(node.op) != nullptr;
  });
  return is_found;
}

}  // namespace

const OpDefinition* find_file_op(std::string_view tensorflow_name) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    register_internal_ops(whole_file_ops());
    register_internal_ops(saver_ops());
  });
  if (tensorflow_name.starts_with('_')) return nullptr;
  return find_custom_op(fmt::format("_{}", tensorflow_name));
}

void require_supported_with_file_ops(const Graph& graph) {
  std::vector<std::string> names = find_unsupported(graph);
  std::erase_if(names, find_file_op);
  if (!names.empty()) refuse_unsupported(names);
}

Graph with_file_ops(Graph graph, std::span<const std::string> targets) {
  for (GraphNode& node : graph.nodes) {
    if (node.op == "WriteFile" && std::ranges::count(targets, node.name) == 0) {
      fail(Code::permission_denied, "{} writes its file only as a target of the run itself",
           describe(node));
    }
    if (const OpDefinition* op = find_file_op(node.op)) node.op = op->name;
    std::vector<std::pair<std::string, GraphPtr>> bodies;
    for (const auto& [name, value] : node.attributes.entries()) {
      const auto* body = std::get_if<GraphPtr>(&value);
      if (body != nullptr && has_file_ops(**body)) bodies.emplace_back(name, *body);
    }
    for (const auto& [name, body] : bodies) {
      node.attributes.set(name, std::make_shared<const Graph>(with_file_ops(*body, targets)));
    }
  }
  return graph;
}

}  // namespace troupe::c_api
