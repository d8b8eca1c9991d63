#pragma once

#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// Gives `node`, which is the operation's, the attributes that its inputs imply or that have
/// defaults, and the operation its dtypes. Throws InvalidArgument if they do not fit its signature.
/// Values that Troupe's kernels lack are left for a run to refuse.
void apply_signature(TF_Operation& operation, schema::Node& node);

/// Throws InvalidArgument unless that input has the dtype that the operation declares.
void check_input(const TF_Operation& operation, std::size_t position);

/// How many tensors an input or an output of the node has.
int argument_length(const OpSchema::ArgumentSpec& argument, const schema::Node& node);

}  // namespace troupe::c_api
