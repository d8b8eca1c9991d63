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
/// All but its inputs.
GraphNode decode_node(const schema::Module_Node& encoded);

/// As a vector of bytes, so that it travels and counts against limits as any tensor does.
Tensor encode_function(const Graph& graph);
Graph decode_function(const Tensor& bytes);

/// The bytes of its functions, and then its variables' values.
std::vector<Tensor> encode_module(const Module& module);
Module decode_module(std::span<const Tensor> blobs);

}  // namespace troupe
