#include "messages/codecs/wire_codec.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <limits>
#include <utility>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "troupe_wire.pb.h"

namespace troupe {
namespace {

constexpr int max_parameters = 1 << 20;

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
                entry.output() >= 0 && entry.output() <= max_parameters,
            "a function reads node {} before it is defined", entry.node());
    values.push_back({entry.node(), entry.output()});
  }
  return values;
}

void write_function(const Graph& graph, schema::Module::Function& encoded) {
  for (const GraphNode& node : graph.nodes) encode_node(node, *encoded.add_nodes());
  encoded.set_parameters(graph.parameters);
  encode_values(graph.results, *encoded.mutable_results());
}

Graph read_function(const schema::Module::Function& encoded) {
  require(encoded.parameters() >= 0 && encoded.parameters() <= max_parameters,
          "a function cannot have {} parameters", encoded.parameters());
  Graph graph{.parameters = encoded.parameters()};
  for (const auto& entry : encoded.nodes()) {
    GraphNode node = decode_node(entry);
    node.inputs = decode_values(entry.inputs(), graph);
    if (node.op == parameter_op) {
      const int index = parameter_index(node);
      require(index >= 0 && index < graph.parameters, "a function has no parameter {}", index);
    }
    graph.add(std::move(node));
  }
  graph.results = decode_values(encoded.results(), graph);
  return graph;
}

/// Equal messages give equal bytes, so that a node can recognise them.
Tensor bytes_of(const google::protobuf::MessageLite& message) {
  const std::size_t size = message.ByteSizeLong();
  if (size > std::numeric_limits<int>::max()) {
    fail(Code::resource_exhausted, "a graph of {} bytes exceeds the 2 GiB that can be sent", size);
  }
  return Tensor::build(DType::uint8, {static_cast<std::int64_t>(size)}, [&](void* memory) {
    google::protobuf::io::ArrayOutputStream array(memory, static_cast<int>(size));
    google::protobuf::io::CodedOutputStream stream(&array);
    stream.SetSerializationDeterministic(true);
    message.SerializeWithCachedSizes(&stream);
  });
}

void parse_bytes(const Tensor& bytes, google::protobuf::MessageLite& message, const char* what) {
  const auto values = bytes.values<std::uint8_t>();
  parse_message({reinterpret_cast<const char*>(values.data()), values.size()}, message, what);
}

}  // namespace

void encode_node(const GraphNode& node, schema::Module_Node& encoded) {
  encoded.set_name(node.name);
  encoded.set_op(node.op);
  encoded.set_device(node.device);
  encode_values(node.inputs, *encoded.mutable_inputs());
  if (node.attributes.entries().empty()) return;
  encode_attributes(node.attributes, *encoded.mutable_attributes());
  for (const auto& [name, attribute] : node.attributes.entries()) {
    if (const auto* body = std::get_if<GraphPtr>(&attribute)) {
      write_function(**body, (*encoded.mutable_bodies())[name]);
    }
  }
}

GraphNode decode_node(const schema::Module_Node& encoded) {
  GraphNode node{.name = encoded.name(),
                 .op = encoded.op(),
                 .attributes = decode_attributes(encoded.attributes()),
                 .device = encoded.device()};
  for (const auto& [name, body] : encoded.bodies()) {
    node.attributes.set(name, std::make_shared<const Graph>(read_function(body)));
  }
  return node;
}

Tensor encode_function(const Graph& graph) {
  schema::Module::Function encoded;
  write_function(graph, encoded);
  return bytes_of(encoded);
}

Graph decode_function(const Tensor& bytes) {
  schema::Module::Function decoded;
  parse_bytes(bytes, decoded, "a function");
  return read_function(decoded);
}

std::vector<Tensor> encode_module(const Module& module) {
  schema::Module encoded;
  std::vector<Tensor> blobs(1);
  for (const auto& [name, graph] : module.functions) {
    write_function(graph, (*encoded.mutable_functions())[name]);
  }
  for (const auto& [name, value] : module.variables) {
    encoded.add_variables(name);
    blobs.push_back(value);
  }
  blobs[0] = bytes_of(encoded);
  return blobs;
}

Module decode_module(std::span<const Tensor> blobs) {
  require(!blobs.empty(), "a module came without its functions");
  schema::Module decoded;
  parse_bytes(blobs[0], decoded, "a module");
  require(std::cmp_equal(decoded.variables_size(), blobs.size() - 1),
          "a module of {} variables came with {} values", decoded.variables_size(),
          blobs.size() - 1);
  Module module;
  for (const auto& [name, function] : decoded.functions()) {
    module.functions[name] = read_function(function);
  }
  for (int i = 0; i < decoded.variables_size(); ++i) {
    module.variables[decoded.variables(i)] = blobs[i + 1];
  }
  return module;
}

}  // namespace troupe
