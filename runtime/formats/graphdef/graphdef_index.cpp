#include "runtime/formats/graphdef/graphdef_index.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "devices/ops/schema/registry.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "runtime/formats/graphdef/node_names.hpp"

namespace troupe {
namespace {

using namespace std::string_view_literals;

// Up to this version, a placeholder without dimensions had any shape.
constexpr int last_version_without_scalar_placeholders = 21;

// Graphs are usually fed or fetched at these ops. Their first input and their output have the dtype
// "T".
constexpr std::array dtype_preserving_ops{"Add"sv,
                                          "AddV2"sv,
                                          "AvgPool"sv,
                                          "BiasAdd"sv,
                                          "ConcatV2"sv,
                                          "Conv2D"sv,
                                          "DepthwiseConv2dNative"sv,
                                          "ExpandDims"sv,
                                          "Identity"sv,
                                          "LogSoftmax"sv,
                                          "MatMul"sv,
                                          "MaxPool"sv,
                                          "Mean"sv,
                                          "Mul"sv,
                                          "Pack"sv,
                                          "RealDiv"sv,
                                          "Relu"sv,
                                          "Relu6"sv,
                                          "Reshape"sv,
                                          "Sigmoid"sv,
                                          "Softmax"sv,
                                          "Squeeze"sv,
                                          "StridedSlice"sv,
                                          "Sub"sv,
                                          "Sum"sv,
                                          "Tanh"sv,
                                          "Transpose"sv};

// Exporters leave the ops that start like this unread in graphs, as by-products.
constexpr std::array non_output_prefixes{"Apply"sv,
                                         "Assert"sv,
                                         "Assign"sv,
                                         "Enter"sv,
                                         "Exit"sv,
                                         "Initialize"sv,
                                         "IsVariableInitialized"sv,
                                         "MergeSummary"sv,
                                         "MergeV2Checkpoints"sv,
                                         "NextIteration"sv,
                                         "NoOp"sv,
                                         "Placeholder"sv,
                                         "ResourceApply"sv,
                                         "Restore"sv,
                                         "Save"sv,
                                         "Switch"sv,
                                         "VarIsInitializedOp"sv};

std::string_view node_name(std::string_view tensor) {
  if (tensor.starts_with('^')) tensor.remove_prefix(1);
  return tensor.substr(0, tensor.find(':'));
}

DType dtype_attribute(const schema::Node& node, const std::string& name) {
  const schema::Attribute* attribute = attribute_of(node, name);
  return attribute == nullptr ? DType::invalid : base_dtype(attribute->dtype());
}

DType preserved_dtype(const schema::Node& node) {
  const bool keeps =
      std::ranges::find(dtype_preserving_ops, node.op()) != dtype_preserving_ops.end();
  return keeps ? dtype_attribute(node, "T") : DType::invalid;
}

bool declares_shape(const schema::Node& node) {
  return is_placeholder(node) || node.op() == "PlaceholderWithDefault";
}

}  // namespace

std::string full_tensor_name(std::string_view tensor) {
  return std::string(tensor) + (tensor.find(':') == std::string_view::npos ? ":0" : "");
}

DType base_dtype(int dtype) {
  constexpr int reference_offset = 100;
  return static_cast<DType>(dtype > reference_offset ? dtype - reference_offset : dtype);
}

bool is_placeholder(const schema::Node& node) {
  return node.op() == "Placeholder" || node.op() == "PlaceholderV2";
}

bool has_legacy_open_shape(const schema::Node& node, int producer) {
  if (node.op() != "Placeholder" || producer > last_version_without_scalar_placeholders)
    return false;
  const schema::Attribute* shape = attribute_of(node, "shape");
  return shape == nullptr || shape->shape().dim().empty();
}

GraphDefIndex::GraphDefIndex(const schema::Graph& graph) : graph_(&graph) {
  positions_.reserve(graph.node_size());
  for (int i = 0; i < graph.node_size(); ++i) positions_.emplace(graph.node(i).name(), i);
}

const schema::Node* GraphDefIndex::find(std::string_view tensor) const {
  const auto found = positions_.find(node_name(tensor));
  return found == positions_.end() ? nullptr : &graph_->node(found->second);
}

std::vector<const schema::Node*> GraphDefIndex::reached(const Subgraph& subgraph) const {
  std::unordered_set<std::string> fed;
  for (const std::string& feed : subgraph.feeds) fed.insert(full_tensor_name(feed));
  std::vector<bool> is_complete(graph_->node_size());
  std::vector<const schema::Node*> nodes;
  const auto reach = [&](std::string_view tensor) {
    const bool is_control = tensor.starts_with('^');
    if (is_control) tensor.remove_prefix(1);
    const auto found = positions_.find(node_name(tensor));
    if (found == positions_.end() || is_complete[found->second]) return;
    const schema::Node& node = graph_->node(found->second);
    if (fed.contains(full_tensor_name(tensor)) && (!is_control || !may_have_effects(node))) return;
    is_complete[found->second] = true;
    nodes.push_back(&node);
  };
  std::ranges::for_each(subgraph.fetches, reach);
  for (const std::string& target : subgraph.targets) reach(control_input_for(target));
  for (std::size_t next = 0; next < nodes.size();) {
    std::ranges::for_each(nodes[next++]->input(), reach);
  }
  return nodes;
}

DType GraphDefIndex::stated_dtype(const std::string& tensor) const {
  const schema::Node* node = find(tensor);
  if (node == nullptr) return DType::invalid;
  const std::string& op = node->op();
  if (declares_shape(*node) || op == "Const" || op == "ReadVariableOp" || op == "VariableV2") {
    return dtype_attribute(*node, "dtype");
  }
  if (op == "Cast") return dtype_attribute(*node, "DstT");
  if (op == "ArgMax" || op == "ArgMin") return dtype_attribute(*node, "output_type");
  return preserved_dtype(*node);
}

TensorSpec GraphDefIndex::input_spec(const std::string& tensor) const {
  TensorSpec spec{tensor, stated_dtype(tensor)};
  if (const schema::Node* node = find(tensor); node != nullptr && declares_shape(*node)) {
    const schema::Attribute* shape = attribute_of(*node, "shape");
    if (shape != nullptr && !has_legacy_open_shape(*node, graph_->versions().producer())) {
      spec.shape = decode_partial_shape(shape->shape());
    }
    return spec;
  }
  const std::string full_name = full_tensor_name(tensor);
  for (const schema::Node& reader : graph_->node()) {
    if (spec.dtype != DType::invalid) break;
    if (!reader.input().empty() && node_name(reader.input(0)) == node_name(tensor) &&
        full_tensor_name(reader.input(0)) == full_name) {
      spec.dtype = preserved_dtype(reader);
    }
  }
  return spec;
}

TensorSpec GraphDefIndex::output_spec(const std::string& tensor) const {
  TensorSpec spec{tensor, stated_dtype(tensor)};
  const schema::Node* node = find(tensor);
  const schema::Attribute* shapes =
      node != nullptr ? attribute_of(*node, "_output_shapes") : nullptr;
  if (shapes != nullptr && shapes->list().shapes_size() == 1) {
    spec.shape = decode_partial_shape(shapes->list().shapes(0));
  }
  return spec;
}

std::vector<std::string> GraphDefIndex::placeholders() const {
  std::vector<std::string> tensors;
  for (const schema::Node& node : graph_->node()) {
    if (is_placeholder(node)) tensors.push_back(node.name() + ":0");
  }
  return tensors;
}

bool GraphDefIndex::could_be_output(const schema::Node& node) const {
  const std::string& op = node.op();
  if (node.input().empty() || node.input(0).starts_with('^') || op.ends_with("Summary") ||
      std::ranges::any_of(non_output_prefixes, [&](auto start) { return op.starts_with(start); })) {
    return false;
  }
  if (const OpDefinition* known = find_op(op); known != nullptr && known->outputs.empty()) {
    return false;
  }
  // tf.cond names both sides of its predicate, whether or not it uses them.
  const schema::Node* source = find(node.input(0));
  return op != "Identity" || source == nullptr || source->op() != "Switch";
}

std::vector<std::string> GraphDefIndex::likely_outputs() const {
  std::unordered_set<std::string_view> read;
  for (const schema::Node& node : graph_->node()) {
    for (const std::string& input : node.input()) read.insert(node_name(input));
  }
  std::vector<std::string> tensors;
  for (const schema::Node& node : graph_->node()) {
    if (!read.contains(node.name()) && could_be_output(node)) tensors.push_back(node.name() + ":0");
  }
  return tensors;
}

}  // namespace troupe
