#include "devices/cuda/kernels.hpp"
#include "devices/cuda/launch.cuh"
#include "devices/ops/real_formula.hpp"
#include "devices/ops/reduction.hpp"

namespace troupe::cuda {
namespace {

/// One thread for each element that a pass writes.
struct ReducePass {
  Reduction::Pass pass;
  Formula formula;
  float identity;
  float divisor;
  const float* source;
  float* target;

  TROUPE_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t top = i / pass.inner % pass.groups() * pass.group;
    const std::int64_t outer = i / pass.inner / pass.groups();
    const float* column = source + (outer * pass.length * pass.inner) + (i % pass.inner);
    float result = identity;
    for (std::int64_t row = top; row < top + pass.group && row < pass.length; ++row) {
      result = apply_real(formula, result, column[row * pass.inner], 0.0F);
    }
    target[i] = result / divisor;
  }
};

}  // namespace

KernelPtr reduce(const Operation& op, const StreamPtr& stream) {
  const Reduction reduction = Reduction::of(op);
  const auto run = [stream, reduction](const KernelCall& call) {
    const auto* source = call.input<float>(0);
    auto* spare = reinterpret_cast<float*>(call.scratch);
    for (const Reduction::Pass& pass : reduction.passes) {
      const bool is_last = &pass == &reduction.passes.back();
      float* target = is_last ? call.output<float>() : spare;
      const auto divisor = static_cast<float>(is_last ? reduction.divisor.value_or(1) : 1);
      launch(*stream, pass.written(),
             ReducePass{pass, reduction.formula, identity_of<float>(reduction.formula), divisor,
                        source, target});
      source = target;
      spare = target + pass.written();
    }
  };
  return make_kernel(run, {.scratch_bytes = reduction.intermediate_elements() * sizeof(float)});
}

}  // namespace troupe::cuda
