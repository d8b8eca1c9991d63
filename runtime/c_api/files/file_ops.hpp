#pragma once

#include <span>
#include <string>
#include <string_view>

#include "devices/ops/schema/op_definition.hpp"

// The ops that open files. The registry has them only under internal names, such as "_ReadFile",
// which no model can use and every node refuses. So they run only where the C API asks for them.
namespace troupe::c_api {

/// Null unless `tensorflow_name` is such an op. The definition has TensorFlow's arguments and
/// attributes, and TensorFlow's name after an underscore. An eager op runs it as it is.
const OpDefinition* find_file_op(std::string_view tensorflow_name);

/// Like `require_supported`, but it accepts what `with_file_ops` rewrites. Call it before that.
void require_supported_with_file_ops(const Graph& graph);

/// Gives the file ops of an inlined graph their internal names, in bodies of any depth too.
///
/// WriteFile could replace any file with any bytes, so a graph must not bring one along: throws
/// PermissionDenied unless its node is among `own_writes`, which the program itself has built.
Graph with_file_ops(Graph graph, std::span<const std::string> own_writes = {});

}  // namespace troupe::c_api
