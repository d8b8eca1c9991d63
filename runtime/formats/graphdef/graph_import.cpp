#include "runtime/formats/graphdef/graph_import.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/graphdef/loop_frame.hpp"
#include "runtime/formats/graphdef/node_names.hpp"
#include "runtime/formats/graphdef/variant_constant.hpp"

namespace troupe {
namespace {

// Bounds a _SwitchN, which a lowered Case has. Each of its outputs becomes several nodes.
constexpr int max_branches = 256;

/// The first unknown attribute, if any. Nodes that the import removes escape the later check for
/// unsupported attributes, so they are checked here.
std::optional<std::string> unknown_attribute(const schema::Node& node) {
  const OpDefinition& op = definition_of(node.op());
  const Attributes attributes = decode_attributes(node.attributes());
  for (const auto& [name, value] : attributes.entries()) {
    if (!op.tolerates_attribute(name, value)) return name;
  }
  return {};
}

/// Invalid unless the node is a constant.
DType constant_dtype(const schema::Node& node) {
  if (node.op() != "Const" || !node.attributes().contains("value")) return DType::invalid;
  return static_cast<DType>(node.attributes().at("value").tensor().dtype());
}

/// A constant that no tensor can hold keeps only its dtype. The later check refuses that, along
/// with all else that is unsupported.
Attributes attributes_of(const schema::Node& node, const std::shared_ptr<const void>& owner) {
  const DType dtype = constant_dtype(node);
  if (is_unsupported(dtype)) return {{"dtype", dtype}, {"value", Tensor::scalar(0)}};
  if (owner && size_of(dtype) > 0 && !holds_objects(dtype)) {
    const schema::Tensor& value = node.attributes().at("value").tensor();
    if (const TensorType type = decode_type(value); type.byte_size() == value.content().size()) {
      return {{"dtype", dtype},
              {"value", Tensor::borrow(value.content().data(), dtype, type.shape, [owner] {})}};
    }
  }
  return decode_attributes(node.attributes());
}

/// Outside its functions, a model declares the tables that its initialiser and its signatures
/// share.
void share_if_anonymous_table(GraphNode& node) {
  constexpr std::string_view prefix = "Anonymous";
  if (!node.op.starts_with(prefix) || node.op.find("HashTable") == std::string::npos) return;
  node.op = node.op.substr(prefix.size()) + "V2";
}

/// The registry does not know these ops, but to leave one out would lose a save without a word.
bool writes_files(std::string_view op) {
  return op == "Save" || op == "SaveSlices" || op == "SaveV2" || op == "MergeV2Checkpoints" ||
         op == "WriteFile";
}

void require_no_placeholders(const schema::Node& node) {
  for (const auto& [name, value] : node.attributes()) {
    if (value.value_case() != schema::Attribute::kPlaceholder) continue;
    fail(Code::unimplemented,
         "node '{}' has the attribute placeholder '{}', which only an eager call fills",
         node.name(), value.placeholder());
  }
}

class Importer {
 public:
  Importer(const SourceNodes& nodes, const FunctionOutputs& functions,
           std::shared_ptr<const void> owner = {}, NodeDevices devices = NodeDevices::dropped)
      : nodes_(&nodes),
        functions_(&functions),
        owner_(std::move(owner)),
        devices_(devices),
        names_(nodes),
        imported_(nodes.size()) {}

  void require_node(const std::string& tensor) const { names_.source_of(Reference(tensor)); }

  void feed(const std::string& tensor) {
    names_.feed(Reference(tensor), graph_in(0).add_parameter(tensor));
  }

  Graph run(const std::vector<std::string>& fetches, std::vector<std::string> targets,
            const std::vector<std::string>& optional_fetches = {}) {
    std::ranges::transform(targets, targets.begin(), control_input_for);
    targets.insert(targets.end(), fetches.begin(), fetches.end());
    order_ = names_.order_for(targets);
    frames_.resize(order_.frames.size());
    for (const int step : order_.steps) {
      if (const int frame = step - nodes_->size(); frame > 0) {
        with_context("loop '" + order_.frames[frame].name + "'", [&] { close(frame); });
      } else {
        with_context("node '" + (*nodes_)[step].name() + "'", [&] { import(step); });
      }
    }
    std::vector<Value> results;
    for (const std::string& fetch : fetches) results.push_back(live_value(fetch));
    for (const std::string& fetch : optional_fetches) {
      results.push_back(resolve(Reference(fetch), 0).value);
    }
    return std::move(graph_in(0)).finish(std::move(results));
  }

 private:
  /// What a node of the file has become: a node with the same outputs, or else a list of values.
  struct Imported {
    Guard guard = Guard::always;
    int node = -1;
    std::vector<GuardedValue> outputs;
  };

  struct Frame {
    LoopFrame loop;
    /// For each of the loop's Merges, what has entered and the NextIteration that follows it.
    std::vector<std::pair<Value, Reference>> back_edges;
  };

  struct Inputs {
    std::vector<GuardedValue> data;
    /// The conjunction of all inputs' guards, including those of control inputs.
    Guard guard = Guard::always;
  };

  GuardedGraph& graph_in(int frame) { return frames_[frame].loop.body(); }

  void import(int index) {
    const schema::Node& node = (*nodes_)[index];
    const int frame = order_.frame_of[index];
    const FlowRole role = flow_role(node.op());
    if (const auto unknown = role != FlowRole::none ? unknown_attribute(node) : std::nullopt) {
      fail(Code::unimplemented, "unsupported ops: {}.{}", node.op(), *unknown);
    }
    if (role == FlowRole::exit) return;
    if (role == FlowRole::merge) return keep(index, merge(node, frame));
    if (role == FlowRole::enter) return keep(index, {enter(node, frame)});
    const Inputs inputs = inputs_of(node, frame);
    const auto& [data, guard] = inputs;
    GuardedGraph& graph = graph_in(frame);
    if (role == FlowRole::fork) {
      imported_[index] = {.guard = guard};
      for (const Guard side : branch_guards(node, inputs, graph)) {
        imported_[index].outputs.push_back({data[0].value, side});
      }
    } else if (role != FlowRole::none || is_passthrough(node, data, graph)) {
      keep(index, {{data[0].value, guard}});
    } else if (node.op() == "ControlTrigger" || guard == Guard::never) {
      imported_[index].guard = node.op() == "ControlTrigger" ? Guard::always : guard;
    } else if (constant_dtype(node) == DType::variant) {
      const schema::Tensor& constant = node.attributes().at("value").tensor();
      keep(index, {{add_variant_constant(node.name(), constant, graph), guard}});
    } else {
      require(node.op() != parameter_op, "its op is reserved");
      GraphNode plain{node.name(), node.op(), {}, attributes_of(node, owner_)};
      if (devices_ == NodeDevices::kept) plain.device = node.device();
      for (const GuardedValue& input : data) plain.inputs.push_back(input.value);
      imported_[index] = {guard, graph.add(std::move(plain), guard).node};
    }
  }

  void keep(int index, std::vector<GuardedValue> outputs) {
    imported_[index] = {.guard = outputs[0].guard, .outputs = std::move(outputs)};
  }

  static std::vector<Guard> branch_guards(const schema::Node& fork, const Inputs& inputs,
                                          GuardedGraph& graph) {
    const Value selector = inputs.data[1].value;
    if (fork.op() != "_SwitchN") {
      return {graph.when(inputs.guard, selector, false), graph.when(inputs.guard, selector, true)};
    }
    const auto count = decode_attributes(fork.attributes()).get<std::int64_t>("num_outs");
    require(count > 0 && count <= max_branches, "it cannot have {} outputs", count);
    return graph.cases(inputs.guard, selector, static_cast<int>(count));
  }

  /// Looking through identities shows which predicates are the same, which variable a handle is,
  /// and what a loop leaves alone. A reference variable may differ each time that it is read.
  static bool is_passthrough(const schema::Node& node, const std::vector<GuardedValue>& inputs,
                             const GuardedGraph& graph) {
    return (node.op() == "Identity" || node.op() == "PlaceholderWithDefault") &&
           inputs.size() == 1 && !graph.node(inputs[0].value).op.starts_with("Variable") &&
           !unknown_attribute(node);
  }

  Inputs inputs_of(const schema::Node& node, int frame) {
    Inputs inputs;
    for (const std::string& input : node.input()) {
      const Reference reference(input);
      const GuardedValue value_in = resolve(reference, frame);
      if (!reference.is_control) inputs.data.push_back(value_in);
      inputs.guard = graph_in(frame).both(inputs.guard, value_in.guard);
    }
    if (flow_role(node.op()) != FlowRole::none) {
      definition_of(node.op()).require_inputs(inputs.data.size());
    }
    return inputs;
  }

  GuardedValue enter(const schema::Node& node, int frame) {
    const int parent = order_.frames[frame].parent;
    const auto [data, guard] = inputs_of(node, parent);
    const Value entered = frames_[frame].loop.enter(node.name(), {data[0].value, guard});
    const std::optional<bool> truth = graph_in(parent).known_truth(data[0].value);
    if (!truth || !decode_attributes(node.attributes()).get("is_constant", false)) return {entered};
    return {graph_in(frame).add_constant(Tensor::scalar(*truth))};
  }

  std::vector<GuardedValue> merge(const schema::Node& node, int frame) {
    std::vector<GuardedValue> forward;
    std::vector<std::pair<int, Reference>> backward;
    for (const std::string& input : node.input()) {
      const Reference reference(input);
      if (reference.is_control) continue;
      const std::optional<int> source = names_.source_of(reference);
      if (source && flow_role((*nodes_)[*source].op()) == FlowRole::next_iteration) {
        backward.emplace_back(forward.size(), reference);
      } else {
        forward.push_back(resolve(reference, frame));
      }
    }
    GuardedGraph& graph = graph_in(frame);
    if (backward.empty()) return graph.merge(node.name(), forward);
    require(frame != 0 && forward.size() == 1 && backward.size() == 1,
            "a loop's Merge must have one Enter and one NextIteration");
    const auto [position, next] = backward[0];
    frames_[frame].back_edges.emplace_back(forward[0].value, next);
    const Value index =
        graph.add({node.name(),
                   "SelectV2",
                   {frames_[frame].loop.is_repeating(graph_in(order_.frames[frame].parent)),
                    graph.add_constant(Tensor::scalar(position)),
                    graph.add_constant(Tensor::scalar(1 - position))}});
    return {forward[0], {index}};
  }

  void close(int frame) {
    const auto& [name, parent, depth, exits] = order_.frames[frame];
    auto& [loop, back_edges] = frames_[frame];
    for (const auto& [entered, next] : back_edges) loop.repeat(entered, resolve(next, frame));
    std::vector<GuardedValue> leaving;
    for (const int exit : exits) {
      const Inputs inputs = inputs_of((*nodes_)[exit], frame);
      leaving.push_back({inputs.data[0].value, inputs.guard});
    }
    leaving = std::move(loop).close(name, leaving, graph_in(parent));
    for (std::size_t i = 0; i < exits.size(); ++i) keep(exits[i], {leaving[i]});
  }

  Value live_value(const std::string& fetch) {
    require(!fetch.starts_with('^'), "'{}' names no tensor", fetch);
    const auto [value, guard] = resolve(Reference(fetch), 0);
    if (guard == Guard::always) return value;
    GuardedGraph& graph = graph_in(0);
    const std::string complaint = "it is in a branch that was not taken";
    graph.add(
        {fetch, "Assert", {graph.holds(guard), graph.add_constant(Tensor::scalar(complaint))}});
    return value;
  }

  /// For a control input, only the guard counts.
  GuardedValue resolve(const Reference& reference, int frame) {
    const std::optional<int> source = names_.source_of(reference);
    require((source ? order_.frame_of[*source] : 0) == frame,
            "'{}' cannot be fed, fetched or read across the edge of a loop", reference.node);
    if (!source) return {names_.fed(reference)};
    const auto& [guard, node, outputs] = imported_[*source];
    if (reference.is_control || guard == Guard::never) {
      return {graph_in(frame).holds(Guard::never), guard};
    }
    const Attributes none;
    const int output =
        reference.index + first_output((*nodes_)[*source].op(), reference.output,
                                       node < 0 ? none : graph_in(frame).node({node}).attributes);
    if (node >= 0) return {{node, output}, guard};
    require(output < std::ssize(outputs), "node '{}' has no output {}", reference.node, output);
    return outputs[output];
  }

  int first_output(const std::string& op, std::string_view name,
                   const Attributes& attributes) const {
    if (name.empty()) return 0;
    if (functions_->contains(op)) {
      const auto& outputs = functions_->at(op);
      const auto found = outputs.find(name);
      require(found != outputs.end(), "function '{}' has no output '{}'", op, name);
      return found->second;
    }
    const OpDefinition* definition = find_op(op);
    return definition != nullptr ? definition->first_output(attributes, name) : 0;
  }

  const SourceNodes* nodes_;
  const FunctionOutputs* functions_;
  std::shared_ptr<const void> owner_;
  NodeDevices devices_;
  NodeNames names_;
  ImportOrder order_;
  /// Indexed by the file's nodes.
  std::vector<Imported> imported_;
  /// Frame 0 is the top level. It uses only its LoopFrame's body.
  std::vector<Frame> frames_{1};
};

}  // namespace

FunctionOutputs function_outputs(const schema::Graph& graph) {
  FunctionOutputs functions;
  for (const schema::Function& function : graph.library().function()) {
    auto& outputs = functions[function.signature().name()];
    int position = 0;
    for (const auto& output : function.signature().output()) outputs[output.name()] = position++;
  }
  return functions;
}

Graph import_subgraph(const schema::Graph& graph, const Subgraph& subgraph,
                      std::shared_ptr<const void> owner) {
  const FunctionOutputs not_named_here;
  Importer importer(graph.node(), not_named_here, std::move(owner));
  for (const std::string& feed : subgraph.feeds) importer.require_node(feed);
  for (const std::string& feed : subgraph.feeds) importer.feed(feed);
  Graph imported = importer.run(subgraph.fetches, subgraph.targets, subgraph.optional_fetches);
  for (GraphNode& node : imported.nodes) share_if_anonymous_table(node);
  return imported;
}

SourceNodes nodes_of(const schema::Function& function) {
  SourceNodes nodes;
  nodes.Reserve(function.encoded_nodes_size());
  for (const std::string& encoded : function.encoded_nodes()) {
    parse_message(encoded, *nodes.Add(), "a node");
  }
  return nodes;
}

Graph import_function(const schema::Function& function, const SourceNodes& nodes,
                      const FunctionOutputs& library, NodeDevices devices) {
  std::ranges::for_each(nodes, require_no_placeholders);
  Importer importer(nodes, library, {}, devices);
  for (const auto& input : function.signature().input()) importer.feed(input.name());
  std::vector<std::string> fetches;
  for (const auto& output : function.signature().output()) {
    require(function.results().contains(output.name()), "output '{}' has no value", output.name());
    fetches.push_back(function.results().at(output.name()));
  }
  std::vector<std::string> targets;
  for (const auto& [name, node] : function.control_results()) targets.push_back(node);
  // A function's effects happen whether or not it lists them.
  for (const schema::Node& node : nodes) {
    if (may_have_effects(node) || library.contains(node.op()) || writes_files(node.op())) {
      targets.push_back(node.name());
    }
  }
  return importer.run(fetches, std::move(targets));
}

}  // namespace troupe
