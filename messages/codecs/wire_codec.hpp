#pragma once

#include <span>
#include <vector>

#include "messages/graph/module.hpp"

// How graphs are written for another process. Decoding throws unless they are well formed.
namespace troupe {

namespace schema {
class Module_Node;  // NOLINT(readability-identifier-naming)
}  // namespace schema

void encode_node(const GraphNode& node, schema::Module_Node& encoded);
/// Decodes all of the node but its inputs.
GraphNode decode_node(const schema::Module_Node& encoded);

/// The result is a vector of bytes, so that the graph travels and counts against limits as any
/// tensor does.
Tensor encode_function(const Graph& graph);
Graph decode_function(const Tensor& bytes);

/// The first blob holds the module's functions, and the others its variables' values.
std::vector<Tensor> encode_module(const Module& module);
Module decode_module(std::span<const Tensor> blobs);

}  // namespace troupe
