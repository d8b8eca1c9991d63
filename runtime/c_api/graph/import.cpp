#include "runtime/c_api/graph/import.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <queue>
#include <set>

#include "messages/support/fail.hpp"
#include "runtime/c_api/graph/graph_edit.hpp"
#include "runtime/c_api/graph/import_names.hpp"
#include "runtime/c_api/graph/library.hpp"
#include "runtime/c_api/graph/signature.hpp"
#include "runtime/formats/graphdef/node_names.hpp"

namespace troupe::c_api {
namespace {

void merge_versions(const schema::Versions& source, schema::Versions& versions) {
  require(source.producer() >= 0 && source.min_consumer() <= graph_version &&
              std::ranges::count(source.bad_consumers(), graph_version) == 0,
          "a GraphDef of version {} that needs version {} or later cannot be read by version {}",
          source.producer(), source.min_consumer(), graph_version);
  versions.set_producer(std::min(versions.producer(), source.producer()));
  versions.set_min_consumer(std::max(versions.min_consumer(), source.min_consumer()));
  std::set<int> bad(versions.bad_consumers().begin(), versions.bad_consumers().end());
  bad.insert(source.bad_consumers().begin(), source.bad_consumers().end());
  versions.mutable_bad_consumers()->Assign(bad.begin(), bad.end());
}

/// Moves a GraphDef's nodes into a graph. It resolves all names first, while they are unchanged.
class NodeImporter {
 public:
  NodeImporter(schema::Graph& source, const TF_ImportGraphDefOptions& options, TF_Graph& graph)
      : source_(&source),
        options_(&options),
        graph_(&graph),
        new_names_(imported_names(source, options, graph)),
        nodes_(source.node_size()) {
    positions_.reserve(nodes_.size());
    for (int i = 0; i < source.node_size(); ++i) {
      require(positions_.emplace(source.node(i).name(), i).second, "two nodes are called '{}'",
              source.node(i).name());
    }
    for (int i = 0; i < source.node_size(); ++i) {
      at_node(source.node(i).name(), [&] {
        resolve_inputs(i);
        resolve_colocation(*source.mutable_node(i));
      });
    }
  }

  void run(GraphEdit& edit, TF_ImportGraphDefResults& results) {
    std::vector<Edge> outputs;
    std::vector<int> operations;
    std::vector<Edge> unused;
    for (const auto& [name, index] : options_->return_outputs) outputs.push_back(edge(name, index));
    for (const auto& name : options_->return_operations) operations.push_back(position_of(name));
    for (const auto& [tensor, replacement] : options_->input_map) {
      const auto found = positions_.find(tensor.first);
      unused.push_back({found != positions_.end() ? found->second : no_node, tensor.second});
    }
    add_in_order(edit);
    for (const Edge& output : outputs) results.outputs.push_back(tensor_at(output));
    for (const int node : operations) results.operations.push_back(nodes_[node].operation);
    list_missing(unused, results);
  }

 private:
  static constexpr int no_node = -1;

  /// An output or the control slot of a node of the source, or else of an existing operation.
  struct Edge {
    int node;
    int index;
    TF_Operation* existing = nullptr;
    bool is_back_edge = false;
  };

  struct SourceNode {
    boost::container::small_vector<Edge, 2> inputs;
    boost::container::small_vector<int, 2> readers;
    /// How many of its inputs are still to be added.
    int pending = 0;
    TF_Operation* operation = nullptr;
  };

  /// Unlike `with_context`, it builds no text unless the body throws.
  template <class Body>
  static void at_node(const std::string& name, Body body) {
    try {
      body();
    } catch (...) {
      rethrow_with_context("node '" + name + "'");
    }
  }

  int position_of(std::string_view name) const {
    const auto found = positions_.find(name);
    require(found != positions_.end(), "the GraphDef has no node '{}'", name);
    return found->second;
  }

  Edge edge(std::string_view name, int index) const {
    if (!options_->input_map.empty()) {
      const auto mapped = options_->input_map.find({std::string(name), index});
      if (mapped != options_->input_map.end())
        return {no_node, mapped->second.index, mapped->second.oper};
    }
    return {position_of(name), index};
  }

  void resolve_inputs(int position) {
    const schema::Node& node = source_->node(position);
    const bool is_merge = flow_role(node.op()) == FlowRole::merge;
    SourceNode& resolved = nodes_[position];
    for (const std::string& input : node.input()) {
      const Reference reference(input);
      require(reference.output.empty(), "'{}' names no tensor", input);
      require(reference.is_control || resolved.inputs.empty() ||
                  resolved.inputs.back().index != control_slot,
              "input '{}' comes after a control input", input);
      const int index = reference.is_control ? control_slot : reference.index;
      Edge& added = resolved.inputs.emplace_back(edge(reference.node, index));
      if (added.existing != nullptr) {
        used_mappings_.emplace(reference.node, index);
      } else if (is_merge && !reference.is_control &&
                 flow_role(source_->node(added.node).op()) == FlowRole::next_iteration) {
        added.is_back_edge = true;
      } else {
        nodes_[added.node].readers.push_back(position);
        ++resolved.pending;
      }
    }
  }

  void resolve_colocation(schema::Node& node) const {
    const auto groups = node.mutable_attributes()->find(colocation_attribute);
    if (groups == node.mutable_attributes()->end() || !groups->second.has_list()) return;
    for (std::string& group : *groups->second.mutable_list()->mutable_strings()) {
      if (!group.starts_with(colocation_prefix)) continue;
      const int peer = position_of(std::string_view(group).substr(colocation_prefix.size()));
      if (!new_names_.empty()) group = std::string(colocation_prefix) + new_names_[peer];
    }
  }

  /// Of the nodes whose inputs are there, the first in the file comes next, as in TensorFlow.
  void add_in_order(GraphEdit& edit) {
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (nodes_[i].pending == 0) ready.push(i);
    }
    graph_->by_name.reserve(graph_->by_name.size() + nodes_.size());
    std::string name;
    while (!ready.empty()) {
      const int next = ready.top();
      ready.pop();
      name = source_->node(next).name();
      at_node(name, [&] { add(next, edit); });
      for (const int reader : nodes_[next].readers) {
        if (--nodes_[reader].pending == 0) ready.push(reader);
      }
    }
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      require(nodes_[i].operation != nullptr, "node '{}' depends on a cycle",
              source_->node(i).name());
    }
    for (const SourceNode& node : nodes_) {
      at_node(node.operation->node->name(), [&] { connect_back_edges(node); });
    }
  }

  void add(int position, GraphEdit& edit) {
    schema::Node& node = *source_->mutable_node(position);
    std::vector inputs = bind_inputs(nodes_[position], node);
    std::vector control_inputs = control_inputs_of(nodes_[position]);
    const int count = static_cast<int>(inputs.size());
    node.mutable_input()->DeleteSubrange(count, node.input_size() - count);
    if (!new_names_.empty()) node.set_name(new_names_[position]);
    if (node.device().empty() && !options_->default_device.empty()) {
      node.set_device(options_->default_device);
    }
    nodes_[position].operation = &edit.add(std::move(node), std::move(inputs), control_inputs);
  }

  /// Also renames the node's inputs. Back edges are left empty.
  std::vector<TF_Output> bind_inputs(const SourceNode& resolved, schema::Node& node) const {
    std::vector<TF_Output> inputs;
    inputs.reserve(resolved.inputs.size());
    for (const Edge& input : resolved.inputs) {
      if (input.index == control_slot) break;
      std::string& name = *node.mutable_input(static_cast<int>(inputs.size()));
      inputs.push_back(input.is_back_edge ? TF_Output{} : tensor_at(input));
      if (input.existing != nullptr) {
        name = input_name(inputs.back());
      } else if (!new_names_.empty()) {
        name.replace(0, name.find(':'), new_names_[input.node]);
      }
    }
    return inputs;
  }

  std::vector<TF_Operation*> control_inputs_of(const SourceNode& resolved) const {
    std::vector<TF_Operation*> inputs;
    bool inherits_dependencies = false;
    for (const Edge& input : resolved.inputs) {
      inherits_dependencies |= input.existing == nullptr && !input.is_back_edge;
      if (input.index == control_slot) inputs.push_back(tensor_at(input).oper);
    }
    if (!inherits_dependencies) {
      std::ranges::copy(options_->control_dependencies, std::back_inserter(inputs));
    }
    return inputs;
  }

  void connect_back_edges(const SourceNode& node) const {
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.inputs[slot].is_back_edge) continue;
      node.operation->inputs[slot] = tensor_at(node.inputs[slot]);
      check_input(*node.operation, slot);
    }
  }

  TF_Output tensor_at(const Edge& edge) const {
    const TF_Output tensor{edge.existing != nullptr ? edge.existing : nodes_[edge.node].operation,
                           edge.index};
    if (edge.index != control_slot) require_output(*graph_, tensor);
    return tensor;
  }

  /// `keys` has what the source has for each key of the input map.
  void list_missing(const std::vector<Edge>& keys, TF_ImportGraphDefResults& results) const {
    auto key = keys.begin();
    for (const auto& [tensor, replacement] : options_->input_map) {
      const int node = key++->node;
      if (used_mappings_.contains(tensor) ||
          (node != no_node && tensor.second < std::ssize(nodes_[node].operation->output_types))) {
        continue;
      }
      results.missing_name_pointers.push_back(
          results.missing_names.emplace_back(tensor.first).c_str());
      results.missing_indices.push_back(tensor.second);
    }
  }

  schema::Graph* source_;
  const TF_ImportGraphDefOptions* options_;
  TF_Graph* graph_;
  /// Empty if the nodes keep their names.
  std::vector<std::string> new_names_;
  std::vector<SourceNode> nodes_;
  /// Its keys are the source's own names, so it is of no use once nodes are added.
  std::unordered_map<std::string_view, int> positions_;
  std::set<SourceTensor> used_mappings_;
};

void check_import_options(const TF_ImportGraphDefOptions& options, const TF_Graph& graph) {
  if (!options.error.ok()) throw Error(options.error.code, options.error.message);
  for (const auto& [tensor, replacement] : options.input_map) {
    require_operation(graph, replacement.oper);
    require((tensor.second == control_slot) == (replacement.index == control_slot),
            "the mapping of '{}' joins a control edge and a tensor", tensor.first);
  }
}

}  // namespace

void import_graph(schema::Graph source, const TF_ImportGraphDefOptions& options, TF_Graph& graph,
                  TF_ImportGraphDefResults& results) {
  check_import_options(options, graph);
  GraphEdit edit(graph);
  merge_versions(source.versions(), *graph.definition.mutable_versions());
  NodeImporter importer(source, options, graph);
  merge_library(std::move(*source.mutable_library()), graph);
  importer.run(edit, results);
  edit.commit();
}

void import_graph(schema::Graph source, TF_Graph& graph) {
  TF_ImportGraphDefResults results;
  import_graph(std::move(source), {}, graph, results);
}

}  // namespace troupe::c_api
