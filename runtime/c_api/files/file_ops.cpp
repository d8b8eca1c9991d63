#include "runtime/c_api/files/file_ops.hpp"

#include <algorithm>

#include "devices/ops/schema/custom.hpp"
#include "devices/ops/schema/refusal.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/op_tables.hpp"

namespace troupe::c_api {
namespace {

std::vector<const OpDefinition*> register_file_ops() {
  std::vector<const OpDefinition*> ops;
  for (const OpRegistrations& table : {whole_file_ops(), saver_ops()}) {
    register_internal_ops(table);
    for (const OpRegistration& op : table) {
      ops.push_back(find_custom_op(op.schema.substr(0, op.schema.find('('))));
    }
  }
  return ops;
}

}  // namespace

const OpDefinition* find_file_op(std::string_view tensorflow_name) {
  static const std::vector<const OpDefinition*> ops = register_file_ops();
  const auto found = std::ranges::find(ops, tensorflow_name, [](const OpDefinition* op) {
    return std::string_view(op->name).substr(1);
  });
  return found != ops.end() && !tensorflow_name.starts_with('_') ? *found : nullptr;
}

void require_supported_with_file_ops(const Graph& graph) {
  std::vector<std::string> names = find_unsupported(graph);
  std::erase_if(names, find_file_op);
  if (!names.empty()) refuse_unsupported(names);
}

Graph with_file_ops(Graph graph, std::span<const std::string> own_writes) {
  for (GraphNode& node : graph.nodes) {
    if (node.op == "WriteFile" && std::ranges::count(own_writes, node.name) == 0) {
      fail(Code::permission_denied, "{} writes a file only if the program has built it itself",
           describe(node));
    }
    if (const OpDefinition* op = find_file_op(node.op)) node.op = op->name;
    edit_bodies(node, [&](Graph& body) { body = with_file_ops(std::move(body), own_writes); });
  }
  return graph;
}

}  // namespace troupe::c_api
