// TensorFlow's stateless random numbers, bit for bit.
#include <Random123/philox.h>

#include <bit>

#include "devices/cpu/indices.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/threads.hpp"

namespace troupe::cpu {
namespace {

using Words = std::array<std::uint32_t, 4>;
using Counter = std::array<std::uint64_t, 2>;

// The key under which TensorFlow scrambles a seed.
constexpr std::uint64_t seed_key = 0x02461e29'3ec8f720;

Words philox(Counter counter, std::uint64_t key) {
  return std::bit_cast<Words>(r123::Philox4x32()(std::bit_cast<r123::Philox4x32::ctr_type>(counter),
                                                 std::bit_cast<r123::Philox4x32::key_type>(key)));
}

/// 23 random bits as the mantissa of a float from 1 to 2, less 1.
float unit_interval(std::uint32_t bits) {
  return std::bit_cast<float>((bits & 0x7fffffU) | std::bit_cast<std::uint32_t>(1.0F)) - 1.0F;
}

KernelPtr key_and_counter(const Operation& op) {
  return make_kernel([dtype = op.dtype(0)](const KernelCall& call) {
    const auto seed = [&](int i) {
      return static_cast<std::uint64_t>(read_index(call.inputs[0], dtype, i));
    };
    const auto mixed = std::bit_cast<Counter>(philox({seed(0), seed(1)}, seed_key));
    call.output<std::uint64_t>(0)[0] = mixed[0];
    call.output<std::uint64_t>(1)[0] = 0;
    call.output<std::uint64_t>(1)[1] = mixed[1];
  });
}

KernelPtr random_uniform(const Operation& op) {
  require_float32(op.output().dtype);
  return make_kernel([total = op.output().shape.elements()](const KernelCall& call) {
    const std::uint64_t key = *call.input<std::uint64_t>(1);
    const auto* start = call.input<std::uint64_t>(2);
    parallel_for(call.threads, (total + 3) / 4, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t block = first; block < last; ++block) {
        const std::uint64_t low = start[0] + block;
        const Words words = philox({low, start[1] + (low < start[0] ? 1 : 0)}, key);
        std::transform(words.begin(),
                       words.begin() + std::min<std::int64_t>(4, total - (4 * block)),
                       call.output<float>() + (4 * block), unit_interval);
      }
    });
  });
}

}  // namespace

KernelTable random_kernels() {
  return {
      {"StatelessRandomGetKeyCounter", key_and_counter},
      {"StatelessRandomUniformV2", random_uniform, Halves::native},
  };
}

}  // namespace troupe::cpu
