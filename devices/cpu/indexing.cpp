#include "devices/ops/indexing.hpp"

#include <cstring>

#include "devices/cpu/cursor.hpp"
#include "devices/cpu/indices.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/simd.hpp"
#include "devices/cpu/threads.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {
namespace {

KernelPtr gather(const Operation& op) {
  const Gather geometry = Gather::of(op);
  const std::size_t row_bytes = geometry.inner * size_of(op.dtype(0));
  return make_kernel([geometry, row_bytes, dtype = op.dtype(0),
                      index_dtype = op.dtype(1)](const KernelCall& call) {
    const std::int64_t rows = geometry.batches * geometry.outer * geometry.picks;
    parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = first; row < last; ++row) {
        const std::int64_t table = row / geometry.picks;
        const std::int64_t pick =
            (table / geometry.outer * geometry.picks) + (row % geometry.picks);
        const std::int64_t index = read_index(call.inputs[1], index_dtype, pick);
        require(index >= 0 && index < geometry.choices, "index {} is not in [0, {})", index,
                geometry.choices);
        copy_stretch(dtype,
                     call.input<std::byte>(0) + (((table * geometry.choices) + index) * row_bytes),
                     call.output<std::byte>() + (row * row_bytes), row_bytes);
      }
    });
  });
}

KernelPtr segment_sum(const Operation& op) {
  require_float32(op.dtype(0));
  return make_kernel([result = op.output(), rows = op.shape(1).elements(),
                      index_dtype = op.dtype(1)](const KernelCall& call) {
    const std::int64_t width = result.shape.elements(1, result.shape.rank());
    std::memset(call.outputs[0], 0, result.byte_size());
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t segment = read_index(call.inputs[1], index_dtype, row);
      // A negative id drops its row.
      if (segment < 0) continue;
      require(segment < result.shape[0], "segment {} is not in [0, {})", segment, result.shape[0]);
      float* sum = call.output<float>() + (segment * width);
      simd::apply(Formula::add, 0, sum, call.input<float>(0) + (row * width), sum, width);
    }
  });
}

}  // namespace

KernelTable indexing_kernels() {
  return {
      {"GatherV2", gather, Halves::native},
      {"UnsortedSegmentSum", segment_sum},
  };
}

}  // namespace troupe::cpu
