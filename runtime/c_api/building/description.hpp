#pragma once

#include <set>

#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/graph/graph.hpp"

struct TF_OperationDescription {
  /// What one call of TF_AddInput or TF_AddInputList gave.
  struct Argument {
    std::vector<TF_Output> tensors;
    bool is_list;
  };

  TF_Graph* graph = nullptr;
  /// It gets its inputs when it is finished.
  troupe::schema::Node node;
  std::vector<Argument> arguments;
  std::vector<TF_Operation*> control_inputs;
  std::set<std::string> colocation;
  /// The first error of a call that has no status of its own.
  troupe::Status error;
};

namespace troupe::c_api {

/// Runs `body`, and keeps what it throws for TF_FinishOperation to report.
template <class Body>
void describe(TF_OperationDescription* description, Body&& body) noexcept {
  if (description == nullptr || !description->error.ok()) return;
  description->error = catch_status(std::forward<Body>(body));
}

/// Throws InvalidArgument if the node already has another value for it.
void set_attribute_once(schema::Node& node, const std::string& name, schema::Attribute value);

}  // namespace troupe::c_api
