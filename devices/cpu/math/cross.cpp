#include <algorithm>

#include "devices/cpu/math/loops.hpp"
#include "devices/cpu/support/kernels.hpp"

namespace troupe::cpu {
namespace {

/// Moves the components of each vector of three forward by `places`.
void rotate(const TensorType& type, const void* vectors, std::size_t places, std::byte* rotated) {
  const std::size_t size = size_of(type.dtype);
  const auto* source = static_cast<const std::byte*>(vectors);
  for (std::size_t start = 0; start < type.byte_size(); start += 3 * size) {
    std::rotate_copy(source + start, source + start + (places * size), source + start + (3 * size),
                     rotated + start);
  }
}

KernelPtr cross(const Operation& op) {
  const auto run = [type = op.output()](const KernelCall& call) {
    const auto apply = [&](Formula formula, const void* a, const void* b, void* out) {
      loop_for(type.dtype, formula)(formula, 0, a, b, out, type.shape.elements());
    };
    std::byte* const a = call.scratch;
    std::byte* const b = a + type.byte_size();
    const auto multiply = [&](std::size_t places, void* out) {
      rotate(type, call.inputs[0], places, a);
      rotate(type, call.inputs[1], 3 - places, b);
      apply(Formula::multiply, a, b, out);
    };
    multiply(1, call.outputs[0]);
    multiply(2, a);
    apply(Formula::subtract, call.outputs[0], a, call.outputs[0]);
  };
  return make_kernel(run, {.scratch_bytes = 2 * op.output().byte_size()});
}

}  // namespace

KernelTable cross_kernels() {
  return {{"Cross", cross, HalfPrecision::native}};
}

}  // namespace troupe::cpu
