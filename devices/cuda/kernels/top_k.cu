#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/sorter.cuh"
#include "devices/cuda/primitives/typed_arrays.cuh"
#include "devices/cuda/primitives/words.cuh"

namespace troupe::cuda {
namespace {

constexpr unsigned key_bits = 32;

/// One sort orders all rows: by row, and within it from the greatest down.
struct RowAndKey {
  InputArray values;
  unsigned length;

  __device__ std::uint64_t operator()(std::int64_t i) const {
    return (std::uint64_t{static_cast<unsigned>(i) / length} << key_bits) | ~values.sort_key_at(i);
  }
};

struct TakeTopK {
  const unsigned* sorted;
  unsigned length;
  unsigned k;
  int element_bytes;
  const void* values;
  void* top_values;
  OutputArray positions;

  __device__ void operator()(std::int64_t i) const {
    const unsigned start = static_cast<unsigned>(i) / k * length;
    const unsigned source = sorted[start + (static_cast<unsigned>(i) % k)];
    positions.set(i, std::int64_t{source - start});
    visit_word(element_bytes, [&](auto word) {
      using Word = decltype(word);
      static_cast<Word*>(top_values)[i] = static_cast<const Word*>(values)[source];
    });
  }
};

}  // namespace

KernelPtr top_k(const Operation& op, const StreamPtr& stream) {
  const TensorType& input = op.input(0);
  const TensorType& positions = op.output(1);
  const int last = input.shape.rank() - 1;
  const auto rows = static_cast<unsigned>(input.shape.elements(0, last));
  const auto length = static_cast<unsigned>(input.shape[last]);
  const auto k = static_cast<unsigned>(positions.shape[last]);
  const Sorter sorter(input.shape.elements(),
                      static_cast<int>(key_bits + std::bit_width(rows - 1)));
  const auto run = [=](const KernelCall& call) {
    const KeyedPositions sorted =
        sorter.run(*stream, call.scratch, RowAndKey{{call.inputs[0], input.dtype}, length});
    launch(*stream, positions.shape.elements(),
           TakeTopK{sorted.positions,
                    length,
                    k,
                    static_cast<int>(size_of(input.dtype)),
                    call.inputs[0],
                    call.outputs[0],
                    {call.outputs[1], positions.dtype}});
  };
  return make_kernel(run, {.scratch_bytes = sorter.scratch_bytes()});
}

}  // namespace troupe::cuda
