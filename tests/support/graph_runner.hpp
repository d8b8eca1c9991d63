#pragma once

#include <string>
#include <vector>

#include "devices/plan/execute/bound_function.hpp"
#include "messages/support/future.hpp"
#include "messages/support/log.hpp"
#include "messages/support/runner.hpp"

namespace troupe::test {

/// Calls graphs on the last of some devices, through a node's actors.
class GraphRunner {
 public:
  explicit GraphRunner(Devices devices, Log log = {});
  /// On the CPU.
  explicit GraphRunner(int threads = 2);

  GraphRunner(const GraphRunner&) = delete;
  GraphRunner& operator=(const GraphRunner&) = delete;
  ~GraphRunner();

  Placement placement() const;
  /// All its variables are `variable`.
  std::shared_ptr<BoundFunction> callable(
      const Graph& graph,
      const VariableStoragePtr& variable = std::make_shared<VariableStorage>()) const;
  std::vector<Tensor> call(const std::shared_ptr<BoundFunction>& function,
                           std::vector<Tensor> inputs);
  /// Without a `caller`, the node's own threads compute.
  Future<std::vector<Tensor>> start(const std::shared_ptr<BoundFunction>& function,
                                    std::vector<Tensor> inputs,
                                    std::shared_ptr<Runner> caller = {});
  std::vector<Tensor> call(const Graph& graph, std::vector<Tensor> inputs);
  /// The first output of one op.
  Tensor op(const std::string& name, std::vector<Tensor> inputs, Attributes attributes = {});

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace troupe::test
