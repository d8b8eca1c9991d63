// Chooses the widest vectors that the processor and the sizes allow.

#include <oneapi/dnnl/dnnl.h>

#include "devices/cpu/gemm/microkernels/widths.hpp"

namespace troupe::cpu::avx {
namespace {

constexpr std::int64_t wide_lanes = 16;

/// Asking oneDNN lets ONEDNN_MAX_CPU_ISA decide for both. Each of its sets has the bits of those
/// that it includes.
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

void multiply(const Product& product, Range rows, Range panels, const float* next) {
  // Packed panels are filled up to whole vectors.
  const bool fits = is_wide(product.right.row_step) && product.columns > lanes;
  (fits ? wide::multiply : narrow::multiply)(product, rows, panels, next);
}

void depthwise(const Sliding& window, const float* input, const float* filter, float* out,
               const Finish& finish, Range lines) {
  (is_wide(window.in_channels) ? wide::depthwise : narrow::depthwise)(window, input, filter, out,
                                                                      finish, lines);
}

void pool(const Sliding& window, bool takes_maximum, const float* input, float* out, Range lines) {
  (is_wide(window.in_channels) ? wide::pool : narrow::pool)(window, takes_maximum, input, out,
                                                            lines);
}

void max_pool_gradient(const Sliding& window, const float* input, const float* gradient, float* out,
                       Range images) {
  (is_wide(window.in_channels) ? wide::max_pool_gradient : narrow::max_pool_gradient)(
      window, input, gradient, out, images);
}

void transform_filter(const Winograd& winograd, const float* filter, std::int64_t row, Range panels,
                      float* points) {
  (is_wide(panel_width) ? wide::transform_filter : narrow::transform_filter)(winograd, filter, row,
                                                                             panels, points);
}

void transform_input(const Winograd& winograd, const float* input, const float* zeros,
                     float* points, Range squares) {
  (is_wide(winograd.window.in_channels) ? wide::transform_input : narrow::transform_input)(
      winograd, input, zeros, points, squares);
}

void transform_output(const Winograd& winograd, const float* points, float* out,
                      const Finish& finish, Range squares) {
  (is_wide(winograd.window.out_channels) ? wide::transform_output : narrow::transform_output)(
      winograd, points, out, finish, squares);
}

}  // namespace troupe::cpu::avx
