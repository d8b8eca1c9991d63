#include "devices/ops/indexing.hpp"

#include <cstring>

#include "devices/cpu/indices.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/threads.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {

KernelPtr gather(const Operation& op) {
  const Gather geometry = Gather::of(op);
  const std::size_t row_bytes = geometry.inner * size_of(op.dtype(0));
  return make_kernel([geometry, row_bytes, index_dtype = op.dtype(1)](const KernelCall& call) {
    const std::int64_t rows = geometry.batches * geometry.outer * geometry.picks;
    parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = first; row < last; ++row) {
        const std::int64_t table = row / geometry.picks;
        const std::int64_t pick =
            (table / geometry.outer * geometry.picks) + (row % geometry.picks);
        const std::int64_t index = read_index(call.inputs[1], index_dtype, pick);
        require(index >= 0 && index < geometry.choices, "index {} is not in [0, {})", index,
                geometry.choices);
        std::memcpy(call.output<std::byte>() + (row * row_bytes),
                    call.input<std::byte>(0) + (((table * geometry.choices) + index) * row_bytes),
                    row_bytes);
      }
    });
  });
}

}  // namespace troupe::cpu
