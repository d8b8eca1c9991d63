#pragma once

#include <string>
#include <vector>

#include "actors/session_handle.hpp"

namespace troupe::test {

/// Calls graphs on the last of some devices, through a node's actors.
class GraphRunner {
 public:
  explicit GraphRunner(Devices devices);
  /// On the CPU.
  explicit GraphRunner(int threads = 2);

  Placement placement() const;
  /// All its variables are `variable`.
  std::shared_ptr<BoundFunction> callable(
      const Graph& graph,
      const VariableStoragePtr& variable = std::make_shared<VariableStorage>()) const;
  std::vector<Tensor> call(const std::shared_ptr<BoundFunction>& function,
                           std::vector<Tensor> inputs);
  std::vector<Tensor> call(const Graph& graph, std::vector<Tensor> inputs);
  /// The first output of one op.
  Tensor op(const std::string& name, std::vector<Tensor> inputs, Attributes attributes = {});

 private:
  Host host_;
  SessionHandle session_{host_};
  CallId last_id_ = 0;
};

}  // namespace troupe::test
