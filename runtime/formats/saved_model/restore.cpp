#include "runtime/formats/saved_model/restore.hpp"

#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

GraphNode restored_node(const std::string& name, const std::string& slice, DType dtype) {
  return {name, std::string(restored_op), {}, {{"name", name}, {"slice", slice}, {"dtype", dtype}}};
}

/// One `restored_op` node for each output. Nothing unless `node` is a restore op with constant
/// names.
std::optional<std::vector<GraphNode>> split(const Graph& graph, const GraphNode& node) {
  const bool has_slices = node.op == "RestoreV2" || node.op == "RestoreSlice";
  if (!has_slices && node.op != "Restore") return {};
  require(node.inputs.size() == (has_slices ? 3 : 2), "it has {} inputs", node.inputs.size());
  const Tensor* names = graph.constant(skip_identities(graph, node.inputs[1]));
  const Tensor* slices = graph.constant(skip_identities(graph, node.inputs.back()));
  if (names == nullptr || slices == nullptr) return {};
  const std::span<const DType> dtypes = node.op == "RestoreV2"
                                            ? node.attributes.list<DType>("dtypes")
                                            : std::span(&node.attributes.get<DType>("dt"), 1);
  const std::int64_t count = std::ssize(dtypes);
  require(names->shape().elements() == count && slices->shape().elements() == count,
          "it has {} dtypes, {} names and {} slices", count, names->shape().elements(),
          slices->shape().elements());
  std::vector<GraphNode> nodes;
  for (int i = 0; i < count; ++i) {
    nodes.push_back(restored_node(names->values<std::string>()[i],
                                  has_slices ? slices->values<std::string>()[i] : "", dtypes[i]));
  }
  return nodes;
}

}  // namespace

bool is_handle(const GraphNode& node) {
  return node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable" ||
         node.op.find("HashTable") != std::string::npos;
}

Value skip_identities(const Graph& graph, Value value) {
  while (graph.nodes[value.node].op == "Identity" && !graph.nodes[value.node].inputs.empty()) {
    value = graph.nodes[value.node].inputs[0];
  }
  return value;
}

std::optional<std::string> assigned_variable(const Graph& graph, const GraphNode& node) {
  if ((node.op != "Assign" && node.op != "AssignVariableOp") || node.inputs.size() != 2) return {};
  const GraphNode& handle = graph.nodes[skip_identities(graph, node.inputs[0]).node];
  if (!is_handle(handle)) return {};
  return variable_name(handle);
}

GraphNode handle_node_of(const schema::Node& node) {
  GraphNode bare{node.name(), node.op()};
  if (!is_handle(bare)) return bare;
  EncodedAttributes kept = node.attributes();
  for (const auto& [name, attribute] : node.attributes()) {
    if (attribute.has_tensor()) kept.erase(name);
  }
  bare.attributes = decode_attributes(kept);
  return bare;
}

std::vector<VariableCopy> saved_copies(const schema::MetaGraph& model, const GraphDefIndex& index) {
  std::vector<VariableCopy> copies;
  // TensorFlow 1's variables that start as others, such as moving averages, do not stay equal.
  if (model.saver().filename_tensor() != "saver_filename:0") return copies;
  for (const schema::Node& node : model.graph().node()) {
    if (node.op() != "VarHandleOp") continue;
    const schema::Node* read = index.find(node.name() + "/Initializer/ReadVariableOp");
    if (read == nullptr || read->input().empty()) continue;
    const schema::Node* original = index.find(read->input(0));
    if (original == nullptr || original->op() != "VarHandleOp") continue;
    copies.push_back(
        {variable_name(handle_node_of(node)), variable_name(handle_node_of(*original))});
  }
  return copies;
}

Graph split_restores(const Graph& graph) {
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    auto nodes =
        with_context(describe(graph.nodes[i]), [&] { return split(graph, graph.nodes[i]); });
    if (!nodes) {
      rewriter.emit(i, rewriter.translated(i));
      continue;
    }
    std::vector<Value> values;
    for (GraphNode& node : *nodes) values.push_back(rewriter.target().add(std::move(node)));
    rewriter.replace(i, std::move(values));
  }
  return rewriter.finish();
}

const Checkpoint& Restorer::checkpoint() {
  if (!checkpoint_) budget_->add_file(checkpoint_.emplace(prefix_).shard_bytes());
  return *checkpoint_;
}

void Restorer::fill(Graph& graph) {
  std::map<int, std::string> keys;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode& node = graph.nodes[i];
    if (const auto variable = assigned_variable(graph, node)) {
      const auto found = keys.find(skip_identities(graph, node.inputs[1]).node);
      if (found != keys.end()) keys_[*variable] = found->second;
    }
    if (node.op != restored_op) continue;
    const auto name = node.attributes.get<std::string>("name");
    const auto [value, key] = checkpoint().read(name, node.attributes.get<std::string>("slice"));
    budget_->spend(value.byte_size());
    const DType dtype = node.attributes.get<DType>("dtype");
    require(value.dtype() == dtype, "'{}' in {}.index is {}, and the graph restores {}", name,
            prefix_.string(), value.dtype(), dtype);
    if (key) keys[i] = *key;
    node = {name, "Const", {}, {{"value", value}}};
  }
}

Graph Restorer::restore_by_name(const schema::Graph& model) {
  Graph graph;
  std::error_code unreadable;
  if (!std::filesystem::exists(prefix_.string() + ".index", unreadable)) return graph;
  for (const schema::Node& node : model.node()) {
    const bool is_resource = node.op() == "VarHandleOp";
    if (!is_resource && node.op() != "VariableV2" && node.op() != "Variable") continue;
    if (!checkpoint().entries().contains(node.name())) continue;
    const Value handle = graph.add(handle_node_of(node));
    const DType dtype = graph.nodes.back().attributes.get<DType>("dtype");
    const Value value = graph.add(restored_node(node.name(), "", dtype));
    graph.add({node.name(), is_resource ? "AssignVariableOp" : "Assign", {handle, value}});
  }
  return graph;
}

}  // namespace troupe
