#include "devices/cuda/kernels.hpp"
#include "devices/cuda/launch.cuh"
#include "devices/ops/elementwise.hpp"
#include "devices/ops/real_formula.hpp"
#include "devices/ops/strided_view.hpp"

namespace troupe::cuda {
namespace {

using Program = ElementwiseProgram;

/// Each thread interprets the whole program for one element, and all take the same branches.
struct Interpreter {
  int input_count = 0;
  int step_count = 0;
  int output_count = 0;
  std::array<StridedView, Program::max_inputs> views{};
  std::array<Program::Step, Program::max_steps> steps{};
  std::array<int, Program::max_steps> results{};
  std::array<const float*, Program::max_inputs> inputs{};
  std::array<float*, Program::max_steps> outputs{};

  TROUPE_HOST_DEVICE void operator()(std::int64_t index) const {
    std::array<float, Program::max_inputs + Program::max_steps> registers;
    for (int i = 0; i < input_count; ++i) registers[i] = inputs[i][views[i].position(index)];
    for (int i = 0; i < step_count; ++i) {
      const Program::Step& step = steps[i];
      registers[input_count + i] =
          apply_real(step.formula, registers[step.a], registers[step.b], step.alpha);
    }
    for (int i = 0; i < output_count; ++i) outputs[i][index] = registers[results[i]];
  }
};

template <class From>
struct CastToFloat {
  const From* from;
  float* to;

  TROUPE_HOST_DEVICE void operator()(std::int64_t i) const { to[i] = static_cast<float>(from[i]); }
};

template <class From>
KernelPtr cast_from(const Operation& op, const StreamPtr& stream) {
  return make_kernel([stream, count = op.shape(0).elements()](const KernelCall& call) {
    launch(*stream, count, CastToFloat<From>{call.input<From>(0), call.output<float>()});
  });
}

}  // namespace

KernelPtr elementwise(const Operation& op, const StreamPtr& stream) {
  const Program program = Program::of(op);
  const Shape& shape = op.output().shape;
  Interpreter prepared{program.inputs, static_cast<int>(program.steps.size()),
                       static_cast<int>(program.results.size())};
  for (int i = 0; i < program.inputs; ++i)
    prepared.views.at(i) = broadcast(operand_shape(op, i), shape);
  std::copy(program.steps.begin(), program.steps.end(), prepared.steps.begin());
  std::copy(program.results.begin(), program.results.end(), prepared.results.begin());
  return make_kernel([stream, prepared, count = shape.elements()](const KernelCall& call) {
    Interpreter bound = prepared;
    for (int i = 0; i < bound.input_count; ++i) bound.inputs[i] = call.input<float>(i);
    for (int i = 0; i < bound.output_count; ++i) bound.outputs[i] = call.output<float>(i);
    launch(*stream, count, bound);
  });
}

KernelPtr cast_to_float(const Operation& op, const StreamPtr& stream) {
  switch (op.dtype(0)) {
    case DType::int32: return cast_from<std::int32_t>(op, stream);
    case DType::int64: return cast_from<std::int64_t>(op, stream);
    default: return cast_from<std::uint8_t>(op, stream);
  }
}

}  // namespace troupe::cuda
