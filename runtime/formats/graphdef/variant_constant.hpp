#pragma once

#include "runtime/formats/graphdef/guarded_graph.hpp"
#include "troupe_graph.pb.h"

namespace troupe {

/// Adds the ops that make a constant list or optional, which an optimised graph may hold.
Value add_variant_constant(const std::string& name, const schema::Tensor& constant,
                           GuardedGraph& graph);

}  // namespace troupe
