#include "messages/wire_codec.hpp"

#include <utility>

#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "troupe_wire.pb.h"

namespace troupe {
namespace {

using EncodedValues = google::protobuf::RepeatedPtrField<schema::Module::Value>;

void encode_values(const std::vector<Value>& values, EncodedValues& encoded) {
  for (const Value value : values) {
    schema::Module::Value& entry = *encoded.Add();
    entry.set_node(value.node);
    entry.set_output(value.output);
  }
}

std::vector<Value> decode_values(const EncodedValues& encoded, const Graph& so_far) {
  std::vector<Value> values;
  for (const auto& entry : encoded) {
    require(entry.node() >= 0 && std::cmp_less(entry.node(), so_far.nodes.size()) &&
                entry.output() >= 0,
            "a function reads node {} before it is defined", entry.node());
    values.push_back({entry.node(), entry.output()});
  }
  return values;
}

void encode_function(const Graph& graph, schema::Module::Function& encoded) {
  for (const GraphNode& node : graph.nodes) {
    schema::Module::Node& entry = *encoded.add_nodes();
    entry.set_name(node.name);
    entry.set_op(node.op);
    encode_values(node.inputs, *entry.mutable_inputs());
    encode_attributes(node.attributes, *entry.mutable_attributes());
    for (const auto& [name, attribute] : node.attributes.entries()) {
      if (const auto* body = std::get_if<GraphPtr>(&attribute)) {
        encode_function(**body, (*entry.mutable_bodies())[name]);
      }
    }
  }
  encoded.set_parameters(graph.parameters);
  encode_values(graph.results, *encoded.mutable_results());
}

Graph decode_function(const schema::Module::Function& encoded) {
  Graph graph{.parameters = encoded.parameters()};
  for (const auto& entry : encoded.nodes()) {
    GraphNode node{entry.name(), entry.op(), decode_values(entry.inputs(), graph),
                   decode_attributes(entry.attributes())};
    for (const auto& [name, body] : entry.bodies()) {
      node.attributes.set(name, std::make_shared<const Graph>(decode_function(body)));
    }
    if (node.op == parameter_op) {
      const int index = parameter_index(node);
      require(index >= 0 && index < graph.parameters, "a function has no parameter {}", index);
    }
    graph.add(std::move(node));
  }
  graph.results = decode_values(encoded.results(), graph);
  return graph;
}

}  // namespace

Parcel encode_module(const Module& module) {
  schema::Module encoded;
  Parcel parcel;
  for (const auto& [name, graph] : module.functions) {
    encode_function(graph, (*encoded.mutable_functions())[name]);
  }
  for (const auto& [name, value] : module.variables) {
    encoded.add_variables(name);
    parcel.tensors.push_back(value);
  }
  parcel.note = encoded.SerializeAsString();
  return parcel;
}

Module decode_module(const Parcel& parcel) {
  schema::Module decoded;
  parse_message(parcel.note, decoded, "a module");
  require(std::cmp_equal(decoded.variables_size(), parcel.tensors.size()),
          "a module of {} variables came with {} values", decoded.variables_size(),
          parcel.tensors.size());
  Module module;
  for (const auto& [name, function] : decoded.functions()) {
    module.functions[name] = decode_function(function);
  }
  for (int i = 0; i < decoded.variables_size(); ++i) {
    module.variables[decoded.variables(i)] = parcel.tensors[i];
  }
  return module;
}

}  // namespace troupe
