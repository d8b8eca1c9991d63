#include "runtime/c_api/graph/graph_edit.hpp"

#include <unordered_set>

#include "messages/support/fail.hpp"
#include "runtime/c_api/graph/op_lookup.hpp"
#include "runtime/c_api/graph/signature.hpp"

namespace troupe::c_api {
namespace {

template <class Messages>
void keep_first(int count, Messages& messages) {
  messages.DeleteSubrange(count, messages.size() - count);
}

/// A commit that runs out of memory has told some of the inputs about their new readers.
void forget_readers_from(int first_id, TF_Operation* source) {
  if (source == nullptr) return;
  auto& consumers = source->consumers;
  while (!consumers.empty() && consumers.back().oper->id >= first_id) consumers.pop_back();
  auto& waiting = source->control_outputs;
  while (!waiting.empty() && waiting.back()->id >= first_id) waiting.pop_back();
}

}  // namespace

GraphEdit::GraphEdit(TF_Graph& graph)
    : graph_(&graph),
      operations_(graph.definition.node_size()),
      functions_(graph.definition.library().function_size()),
      gradients_(graph.definition.library().gradient_size()),
      versions_(graph.definition.versions()) {}

GraphEdit::~GraphEdit() {
  if (is_committed_) return;
  for (std::size_t id = operations_; id < graph_->operations.size(); ++id) {
    const TF_Operation& operation = graph_->operations[id];
    for (const TF_Output input : operation.inputs) forget_readers_from(operations_, input.oper);
    for (TF_Operation* input : operation.control_inputs) forget_readers_from(operations_, input);
  }
  for (; std::ssize(graph_->operations) > operations_; graph_->operations.pop_back()) {
    graph_->by_name.erase(graph_->operations.back().node->name());
  }
  keep_first(operations_, *graph_->definition.mutable_node());
  schema::Graph::Library& library = *graph_->definition.mutable_library();
  for (int i = functions_; i < library.function_size(); ++i) {
    graph_->function_signatures.erase(library.function(i).signature().name());
    graph_->functions.erase(library.function(i).signature().name());
  }
  keep_first(functions_, *library.mutable_function());
  keep_first(gradients_, *library.mutable_gradient());
  graph_->definition.mutable_versions()->Swap(&versions_);
}

TF_Operation& GraphEdit::add(schema::Node node, std::vector<TF_Output> inputs,
                             std::span<TF_Operation* const> control_inputs) {
  require(!graph_->by_name.contains(node.name()), "the graph already has a node of that name");
  const auto [signature, is_supported] = signature_of(node.op(), *graph_);
  schema::Node& kept = *graph_->definition.add_node() = std::move(node);
  TF_Operation& operation = graph_->operations.emplace_back(
      TF_Operation{.graph = graph_,
                   .id = graph_->definition.node_size() - 1,
                   .node = &kept,
                   .inputs = std::move(inputs),
                   .signature = signature,
                   .is_supported = is_supported,
                   .producer = graph_->definition.versions().producer()});
  graph_->by_name.emplace(kept.name(), &operation);
  std::unordered_set<const TF_Operation*> seen;
  for (TF_Operation* input : control_inputs) {
    require_operation(*graph_, input);
    if (!seen.insert(input).second) continue;
    kept.add_input("^" + input->node->name());
    operation.control_inputs.push_back(input);
  }
  apply_signature(operation, kept);
  return operation;
}

void GraphEdit::commit() {
  for (std::size_t id = operations_; id < graph_->operations.size(); ++id) {
    TF_Operation& operation = graph_->operations[id];
    int position = 0;
    for (const TF_Output input : operation.inputs) {
      input.oper->consumers.push_back({&operation, position++});
    }
    for (TF_Operation* input : operation.control_inputs) {
      input->control_outputs.push_back(&operation);
    }
  }
  is_committed_ = true;
}

}  // namespace troupe::c_api
