#pragma once

#include "devices/plan/passes/inliner.hpp"
#include "runtime/formats/graphdef/graph_import.hpp"

namespace troupe {

/// An Inliner with the functions of a GraphDef's library, each imported when it is first called.
class FunctionImporter : public Inliner {
 public:
  using NodeCheck = std::function<void(const schema::Node&)>;

  /// `graph` must outlive it. `check` sees each node of a function before that is decoded.
  explicit FunctionImporter(const schema::Graph& graph, NodeCheck check = {});
  FunctionImporter(const FunctionImporter&) = delete;
  FunctionImporter& operator=(const FunctionImporter&) = delete;

 private:
  FunctionOutputs outputs_;
  NodeCheck check_;
};

}  // namespace troupe
