#pragma once

#include "runtime/core/local_devices.hpp"
#include "tests/support/planned.hpp"

namespace troupe::test {

/// The ops of a program's kernels on a GPU, or else of all that it does on the host but transfers.
inline Names ops_of(const Program& program, bool on_host) {
  Names ops;
  for (const auto& part : program.parts) {
    if (part.plan->device->is_host() != on_host) continue;
    for (const auto& instruction : part.plan->instructions) {
      const std::string& op = instruction.node.op;
      if (on_host ? op != "_Send" && op != "_Recv"
                  : part.plan->launch_of(instruction).kernel != nullptr)
        ops.push_back(op);
    }
  }
  return ops;
}

/// A graph for the GPU. The base's runner is the CPU.
struct Placed : Planned {
  Value ints_constant(const std::vector<int>& values) { return constant(ints(values)); }
  Value scalar(int value) { return constant(Tensor::scalar(value)); }

  ProgramPtr program() const { return gpu.callable(graph)->bind(inputs).program; }

  void check_as_on_the_cpu(double tolerance) {
    const std::vector<Tensor> actual = gpu.call(graph, inputs);
    const std::vector<Tensor> expected = runner.call(graph, inputs);
    for (std::size_t i = 0; i < expected.size(); ++i)
      CHECK_CLOSE(actual[i], expected[i], tolerance);
  }

  GraphRunner gpu{find_local_devices(1)};
};

}  // namespace troupe::test
