// Chooses the widest vectors that the processor and the sizes allow.

#include <oneapi/dnnl/dnnl.h>

#include "devices/cpu/gemm/microkernels/widths.hpp"

namespace troupe::cpu::avx {
namespace {

constexpr std::int64_t wide_lanes = 16;

/// Asking oneDNN lets ONEDNN_MAX_CPU_ISA limit these kernels too. Each of its instruction sets has
/// the bits of the sets that it includes.
bool has(dnnl_cpu_isa_t wanted) {
  return (dnnl_get_effective_cpu_isa() & wanted) == wanted;
}

bool is_wide(std::int64_t channels) {
  static const bool has_avx512 = has(dnnl_cpu_isa_avx512_core);
  return has_avx512 && channels % wide_lanes == 0;
}

}  // namespace

bool is_usable() {
#ifdef __x86_64__
  static const bool has_avx2 = has(dnnl_cpu_isa_avx2) && __builtin_cpu_supports("fma");
  return has_avx2;
#else
  return false;
#endif
}

void multiply(const Gemm& gemm, Range rows, Range panels, const float* next) {
  // Packed panels are filled up to whole vectors.
  const bool fits = is_wide(gemm.right.row_step) && gemm.columns > lanes;
  (fits ? wide::multiply : narrow::multiply)(gemm, rows, panels, next);
}

void depthwise(const Window2D& window, const float* input, const float* filter, float* out,
               const PostOps& post_ops, Range lines) {
  (is_wide(window.in_channels) ? wide::depthwise : narrow::depthwise)(window, input, filter, out,
                                                                      post_ops, lines);
}

void pool(const Window2D& window, bool takes_maximum, const float* input, float* out, Range lines) {
  (is_wide(window.in_channels) ? wide::pool : narrow::pool)(window, takes_maximum, input, out,
                                                            lines);
}

void max_pool_gradient(const Window2D& window, const float* input, const float* gradient,
                       float* out, Range images) {
  (is_wide(window.in_channels) ? wide::max_pool_gradient : narrow::max_pool_gradient)(
      window, input, gradient, out, images);
}

void transform_filter(const Winograd& winograd, const float* filter, std::int64_t row, Range panels,
                      float* points) {
  (is_wide(panel_width) ? wide::transform_filter : narrow::transform_filter)(winograd, filter, row,
                                                                             panels, points);
}

void transform_input(const Winograd& winograd, const float* input, const float* zeros,
                     float* points, Range tiles) {
  (is_wide(winograd.window.in_channels) ? wide::transform_input : narrow::transform_input)(
      winograd, input, zeros, points, tiles);
}

void transform_output(const Winograd& winograd, const float* points, float* out,
                      const PostOps& post_ops, Range tiles) {
  (is_wide(winograd.window.out_channels) ? wide::transform_output : narrow::transform_output)(
      winograd, points, out, post_ops, tiles);
}

}  // namespace troupe::cpu::avx
