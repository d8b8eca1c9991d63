#pragma once

#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// Adds the functions and gradients that `graph`, which is locked, lacks. Throws InvalidArgument,
/// and changes nothing, if a name already stands for an op or for something else.
void merge_library(schema::Graph::Library source, TF_Graph& graph);

/// The same bytes for equal messages, whose maps may otherwise be written in any order.
std::string canonical_bytes(const google::protobuf::MessageLite& message);

}  // namespace troupe::c_api
