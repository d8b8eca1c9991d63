#include "devices/cuda/kernels.hpp"
#include "devices/cuda/launch.cuh"
#include "devices/ops/registry.hpp"

namespace troupe::cuda {
namespace {

template <class Bits>
struct StridedCopy {
  StridedView from;
  StridedView to;
  const Bits* source;
  Bits* target;

  TROUPE_HOST_DEVICE void operator()(std::int64_t i) const {
    target[to.position(i)] = source[from.position(i)];
  }
};

template <class Bits>
KernelPtr move_bits(const Operation& op, const StreamPtr& stream) {
  const Rearrangement moves = std::get<RearrangeRule>(definition_of(op.op()).rule)(op);
  return make_kernel([stream, moves](const KernelCall& call) {
    for (std::size_t i = 0; moves.zeroed && i < moves.outputs.size(); ++i) {
      check(cudaMemsetAsync(call.outputs[i], 0, moves.outputs[i].byte_size(), stream->handle()),
            "clear memory");
    }
    for (const Rearrangement::Copy& copy : moves.copies) {
      launch(*stream, copy.from.elements(),
             StridedCopy<Bits>{copy.from, copy.to, call.input<Bits>(copy.input),
                               call.output<Bits>(copy.output)});
    }
  });
}

}  // namespace

KernelPtr rearrange(const Operation& op, const StreamPtr& stream) {
  switch (size_of(op.output().dtype)) {
    case 1: return move_bits<std::uint8_t>(op, stream);
    case 2: return move_bits<std::uint16_t>(op, stream);
    case 4: return move_bits<std::uint32_t>(op, stream);
    default: return move_bits<std::uint64_t>(op, stream);
  }
}

}  // namespace troupe::cuda
