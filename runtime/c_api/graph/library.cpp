#include "runtime/c_api/graph/library.hpp"

#include <algorithm>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/graph/graph_edit.hpp"
#include "runtime/c_api/graph/op_lookup.hpp"
#include "runtime/formats/graphdef/graph_import.hpp"

namespace troupe::c_api {
namespace {

/// Leaves out the fields that Troupe does not know, such as a node's place in its Python source.
std::string function_identity(const schema::Function& function) {
  schema::Function essence;
  *essence.mutable_signature() = function.signature();
  *essence.mutable_results() = function.results();
  *essence.mutable_control_results() = function.control_results();
  for (schema::Node& node : nodes_of(function)) {
    schema::Node known;
    known.set_name(node.name());
    known.set_op(node.op());
    known.set_device(node.device());
    known.mutable_input()->Swap(node.mutable_input());
    known.mutable_attributes()->swap(*node.mutable_attributes());
    essence.add_encoded_nodes(canonical_bytes(known));
  }
  std::sort(essence.mutable_encoded_nodes()->begin(), essence.mutable_encoded_nodes()->end());
  return canonical_bytes(essence);
}

void merge_function(schema::Function function, TF_Graph& graph) {
  const std::string& name = function.signature().name();
  if (const auto found = graph.functions.find(name); found != graph.functions.end()) {
    return require(function_identity(*found->second) == function_identity(function),
                   "the graph already has a different function called '{}'", name);
  }
  require(find_session_op(name) == nullptr, "a function cannot be called '{}', as an op is", name);
  const schema::Function& kept = *graph.definition.mutable_library()->add_function() =
      std::move(function);
  graph.functions.emplace(kept.signature().name(), &kept);
  // Older readers of a GraphDef know no functions in this form.
  constexpr int first_with_functions = 12;
  schema::Versions& versions = *graph.definition.mutable_versions();
  versions.set_min_consumer(std::max(versions.min_consumer(), first_with_functions));
}

void merge_gradients(const schema::Graph::Library& source, schema::Graph::Library& library) {
  if (source.gradient().empty()) return;
  std::unordered_map<std::string_view, std::string_view> gradients;
  for (const auto& known : library.gradient()) {
    gradients.emplace(known.function_name(), known.gradient_func());
  }
  for (const auto& added : source.gradient()) {
    const auto [entry, is_new] = gradients.emplace(added.function_name(), added.gradient_func());
    require(entry->second == added.gradient_func(), "function '{}' already has the gradient '{}'",
            entry->first, entry->second);
    if (is_new) *library.add_gradient() = added;
  }
}

}  // namespace

void merge_library(schema::Graph::Library source, TF_Graph& graph) {
  GraphEdit edit(graph);
  for (schema::Function& function : *source.mutable_function()) {
    merge_function(std::move(function), graph);
  }
  merge_gradients(source, *graph.definition.mutable_library());
  edit.commit();
}

}  // namespace troupe::c_api
