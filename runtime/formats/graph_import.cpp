#include "runtime/formats/graph_import.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_map>

#include "devices/ops/registry.hpp"
#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"

namespace troupe {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<schema::Node>;

// No op has more outputs than this, and a plan keeps a slot for each.
constexpr int max_output_index = 1 << 20;

/// "^node", "node", "node:1" or, within a function, "node:output:1".
struct Reference {
  std::string_view node;
  std::string_view output;
  int index = 0;
  bool is_control = false;

  explicit Reference(std::string_view text) : is_control(text.starts_with('^')) {
    if (is_control) text.remove_prefix(1);
    const std::size_t first = text.find(':');
    node = text.substr(0, first);
    if (first == std::string_view::npos) return;
    const std::size_t last = text.rfind(':');
    if (last > first) output = text.substr(first + 1, last - first - 1);
    const auto [end, error] = std::from_chars(text.begin() + last + 1, text.end(), index);
    require(error == std::errc() && end == text.end() && index >= 0 && index < max_output_index,
            "'{}' names no tensor", text);
  }
};

class Importer {
 public:
  explicit Importer(const Nodes& nodes) : nodes_(&nodes), states_(nodes.size(), unneeded) {
    for (int i = 0; i < nodes.size(); ++i) {
      require(positions_.emplace(nodes[i].name(), i).second, "two nodes are called '{}'",
              nodes[i].name());
    }
  }

  void feed(const std::string& tensor) {
    const Reference reference(tensor);
    fed_[{reference.node, reference.index}] = graph_.add_parameter(tensor);
  }

  Graph run(const std::vector<std::string>& fetches, const std::vector<std::string>& targets) {
    for (const std::string& fetch : fetches) mark_needed(source_of(Reference(fetch)));
    for (const std::string& target : targets) mark_needed(source_of(Reference(target)));
    // The file's order is the program's, so it decides wherever the edges do not.
    for (int i = 0; i < nodes_->size(); ++i) emit_after_its_inputs(i);
    for (const std::string& fetch : fetches) graph_.results.push_back(resolve(Reference(fetch)));
    return std::move(graph_);
  }

 private:
  /// A node's state is one of these, or else its position in the new graph.
  static constexpr int unneeded = -1;
  static constexpr int needed = -2;
  static constexpr int under_way = -3;

  /// The node behind `reference`, unless a parameter stands in for it.
  std::optional<int> source_of(const Reference& reference) const {
    if (fed_.contains({reference.node, reference.index})) return {};
    const auto found = positions_.find(reference.node);
    require(found != positions_.end(), "there is no node '{}'", reference.node);
    return found->second;
  }

  void mark_needed(std::optional<int> root) {
    for (std::vector stack{root}; !stack.empty();) {
      const std::optional<int> node = stack.back();
      stack.pop_back();
      if (!node || states_[*node] != unneeded) continue;
      states_[*node] = needed;
      for (const auto& input : (*nodes_)[*node].input())
        stack.push_back(source_of(Reference(input)));
    }
  }

  // With a stack of its own, because chains are as long as graphs are.
  void emit_after_its_inputs(int root) {
    if (states_[root] != needed) return;
    for (std::vector stack{std::pair(root, 0)}; !stack.empty();) {
      const auto [position, next_input] = stack.back();
      const schema::Node& node = (*nodes_)[position];
      states_[position] = under_way;
      if (next_input == node.input_size()) {
        states_[position] = at("node '" + node.name() + "'", [&] { return emit(node); });
        stack.pop_back();
        continue;
      }
      ++stack.back().second;
      const std::optional<int> source = source_of(Reference(node.input(next_input)));
      if (!source) continue;
      if (states_[*source] == under_way) {
        fail(Code::unimplemented, "node '{}' is in a cycle; TensorFlow 1 loops are not supported",
             node.name());
      }
      if (states_[*source] == needed) stack.emplace_back(*source, 0);
    }
  }

  int emit(const schema::Node& node) {
    GraphNode imported{node.name(), node.op(), {}, decode_attributes(node.attributes())};
    require(node.op() != parameter_op, "its op is reserved");
    for (const std::string& input : node.input()) {
      if (const Reference reference(input); !reference.is_control) {
        imported.inputs.push_back(resolve(reference));
      }
    }
    return graph_.add(std::move(imported)).node;
  }

  Value resolve(const Reference& reference) const {
    const std::optional<int> source = source_of(reference);
    if (!source) return fed_.at({reference.node, reference.index});
    Value value{states_[*source], reference.index};
    const OpDefinition* op = find_op((*nodes_)[*source].op());
    if (op != nullptr && !op->outputs.empty() && !reference.output.empty()) {
      value.output += op->first_output(graph_.nodes[value.node].attributes, reference.output);
    }
    return value;
  }

  const Nodes* nodes_;
  std::unordered_map<std::string_view, int> positions_;
  std::map<std::pair<std::string_view, int>, Value> fed_;
  std::vector<int> states_;
  Graph graph_;
};

}  // namespace

Graph import_subgraph(const schema::Graph& graph, const Subgraph& subgraph) {
  Importer importer(graph.node());
  for (const std::string& feed : subgraph.feeds) importer.feed(feed);
  return importer.run(subgraph.fetches, subgraph.targets);
}

Graph import_function(const schema::Function& function) {
  Importer importer(function.node());
  for (const auto& input : function.signature().input()) importer.feed(input.name());
  std::vector<std::string> fetches;
  for (const auto& output : function.signature().output()) {
    require(function.results().contains(output.name()), "output '{}' has no value", output.name());
    fetches.push_back(function.results().at(output.name()));
  }
  std::vector<std::string> targets;
  for (const auto& [name, node] : function.control_results()) targets.push_back(node);
  // A function's effects happen whether or not it lists them.
  for (const schema::Node& node : function.node()) {
    const OpDefinition* op = find_op(node.op());
    if ((op != nullptr && (op->has_side_effects || op->family == Family::control)) ||
        node.op() == "StatefulPartitionedCall") {
      targets.push_back(node.name());
    }
  }
  return importer.run(fetches, targets);
}

}  // namespace troupe
