#pragma once

#include "devices/ops/schema/op_definition.hpp"
#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// The op of that name in TensorFlow, if a session can run it. Otherwise null.
const OpDefinition* find_session_op(std::string_view name);

struct FoundSignature {
  const OpSchema* signature;
  /// As in TF_Operation.
  bool is_supported;
};

/// For an op of Troupe's or of TensorFlow's, or a function of `graph`, which is locked. Throws
/// NotFound for any other name.
FoundSignature signature_of(std::string_view op, TF_Graph& graph);

}  // namespace troupe::c_api
