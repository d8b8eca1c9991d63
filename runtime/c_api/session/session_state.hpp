#pragma once

#include <map>
#include <string>
#include <tuple>

#include "devices/plan/execute/bound_function.hpp"
#include "runtime/formats/saved_model/loader.hpp"

namespace troupe::c_api {

/// What all runs of a session share: its variables and tables, and the streams of its random ops.
/// It is not thread-safe.
class SessionState {
 public:
  explicit SessionState(InitialState initial);

  /// Compiles `graph` against this state. Throws if it uses a variable that failed to load.
  std::shared_ptr<BoundFunction> bind(std::string name, Graph graph, const Placement& placement);

 private:
  struct Variable {
    VariableStoragePtr storage = std::make_shared<VariableStorage>();
    bool has_been_constant = false;
  };
  /// A node's name and seeds. Several calls of one function repeat them, and are counted.
  using RandomNode = std::tuple<std::string, std::int64_t, std::int64_t>;

  void attach_streams(Graph& graph, std::map<RandomNode, int>& seen);

  InitErrors init_errors_;
  std::map<std::string, Variable> variables_;
  std::map<std::pair<RandomNode, int>, Attribute> streams_;
};

}  // namespace troupe::c_api
