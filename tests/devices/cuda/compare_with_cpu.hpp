#pragma once

#include <fmt/ranges.h>

#include <array>
#include <cstdlib>

#include "messages/core/dtypes.hpp"
#include "runtime/core/local_devices.hpp"
#include "tests/support/op_cases.hpp"
#include "tests/support/planned.hpp"

namespace troupe::test {

inline constexpr std::array float_dtypes{DType::float32, DType::float16, DType::bfloat16};

/// Sets an environment variable for as long as it lives. No call may be running.
class ScopedEnv {
 public:
  ScopedEnv(const char* name, const char* value) : name_(name) {
    setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe)
  }
  ScopedEnv(const ScopedEnv&) = delete;
  ScopedEnv& operator=(const ScopedEnv&) = delete;
  ~ScopedEnv() { unsetenv(name_); }  // NOLINT(concurrency-mt-unsafe)

 private:
  const char* name_;
};

/// Builds graphs that the GPU must run whole, and with the CPU's results.
struct CompareWithCpu : Planned {
  void restart(DType in) {
    dtype = in;
    graph = {};
    inputs.clear();
  }

  Tensor values(const Shape& shape, float size = 1) {
    const Tensor unit = noise(shape, ++seed);
    std::vector<float> scaled;
    for (const float value : unit.values<float>()) scaled.push_back(value * size);
    return floats(scaled, shape).converted(dtype);
  }
  Value fed(const Shape& shape, float size = 1) { return input(values(shape, size)); }
  Value weights(const Shape& shape, float size = 1) { return constant(values(shape, size)); }
  Value sizes(const Shape& shape) {
    return constant(ints(std::vector<std::int32_t>(shape.begin(), shape.end())));
  }

  /// The ops of the plan's kernels. Ops that run on the host are marked.
  Names gpu_kernels() const {
    Names ops;
    const ProgramPtr program = gpu.callable(graph)->bind(inputs).program;
    for (const auto& part : program->parts) {
      for (const auto& instruction : part.plan->instructions) {
        if (!part.plan->launch_of(instruction).kernel) continue;
        ops.push_back(instruction.node.op + (part.plan->device->is_host() ? " on the host" : ""));
      }
    }
    return ops;
  }

  /// 16-bit results may differ by a last place for each time that either device rounds.
  std::vector<Tensor> compare(int roundings = 2) {
    const double last_place = dtype == DType::float16 ? 0x1p-10 : 0x1p-7;
    const std::vector<Tensor> actual = gpu.call(graph, inputs);
    std::vector<Tensor> expected = runner.call(graph, inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const bool is_float = expected[i].dtype() == DType::float32;
      CHECK_CLOSE(actual.at(i), expected[i], is_float ? 1e-4 : roundings * last_place);
    }
    return expected;
  }

  /// Returns the shape of `result`.
  Shape check(Value result, const Names& kernels, int roundings = 2) {
    graph.results = {result};
    const Names planned = gpu_kernels();
    INFO(fmt::format("{}", planned));
    CHECK(planned == kernels);
    return compare(roundings)[0].shape();
  }

  /// How far the GPU's float32 result is from the CPU's, at most.
  float largest_error(Value result) {
    graph.results = {result};
    const Tensor actual = to_host(gpu.call(graph, inputs)[0]);
    const Tensor expected = runner.call(graph, inputs)[0];
    float largest = 0;
    for (std::int64_t i = 0; i < actual.shape().elements(); ++i) {
      largest =
          std::max(largest, std::abs(actual.values<float>()[i] - expected.values<float>()[i]));
    }
    return largest;
  }

  /// Sums of a few hundred products show whether their factors were rounded to 11 bits.
  void check_tf32_is_a_choice(Value result) {
    CHECK(largest_error(result) < 2e-4);
    {
      const ScopedEnv setting("TROUPE_TF32", "on");
      const float error = largest_error(result);
      CHECK(error > 1e-3);
      CHECK(error < 5e-2);
    }
    const ScopedEnv setting("TROUPE_TF32", "yes");
    CHECK_ERROR(largest_error(result), invalid_argument, "TROUPE_TF32 must be on or off");
  }

  /// Runs the valid cases of these ops whose tensors are floats and not empty. Returns the ops
  /// of those that the GPU leaves to the host.
  Names check_op_cases(const Names& ops) {
    const auto is_unusual = [](const Tensor& tensor) {
      return tensor.shape().elements() == 0 ||
             (tensor.dtype() != DType::float32 && !is_half(tensor.dtype()));
    };
    Names declined;
    for (const OpCase& op_case : op_cases()) {
      if (std::ranges::count(ops, op_case.op) == 0 || !op_case.error.empty() ||
          is_unusual(op_case.outputs[0])) {
        continue;
      }
      restart(op_case.outputs[0].dtype());
      std::vector<Value> operands;
      for (const Tensor& each : op_case.inputs) {
        operands.push_back(is_floating(each.dtype()) ? input(each) : constant(each));
      }
      if (std::ranges::any_of(inputs, is_unusual)) continue;
      graph.results = {op(op_case.op, operands, op_case.attributes)};
      if (gpu_kernels() != Names{op_case.op}) declined.push_back(op_case.op);
      check_op_case(gpu, op_case, Constants::none);
      check_op_case(gpu, op_case, Constants::all_but_the_first_float);
    }
    return declined;
  }

  GraphRunner gpu{find_local_devices(1)};
  DType dtype = DType::float32;
  unsigned seed = 0;
};

}  // namespace troupe::test
