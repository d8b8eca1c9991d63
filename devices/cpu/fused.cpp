#include "devices/ops/fused.hpp"

#include "devices/cpu/avx/kernels.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/scan_loop.hpp"
#include "devices/cpu/simd_rows.hpp"
#include "devices/cpu/threads.hpp"

namespace troupe::cpu {
namespace {

KernelPtr gelu(const Operation& op) {
  const auto run = [count = op.shape(0).elements()](const KernelCall& call) {
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      simd::gelu(call.input<float>(0) + first, call.output<float>() + first, last - first);
    });
  };
  return make_kernel(run, {.reusable_input = 0});
}

KernelPtr layer_norm(const Operation& op) {
  const std::int64_t length = op.shape(1).elements();
  const auto run = [norm = LayerNorm::of(op), length,
                    rows = op.shape(0).elements() / length](const KernelCall& call) {
    parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t start = first * length; start < last * length; start += length) {
        simd::normalise(norm, call.input<float>(0) + start, call.input<float>(1),
                        call.input<float>(2), call.output<float>() + start, length);
      }
    });
  };
  return make_kernel(run, {.reusable_input = 0});
}

}  // namespace

KernelTable fused_kernels() {
  return {
      {Attention::op, avx::attention}, {gelu_op, gelu},
      {LayerNorm::op, layer_norm},     {Scan::op, scan_loop, Halves::native},
      {Separable::op, avx::separable},
  };
}

}  // namespace troupe::cpu
