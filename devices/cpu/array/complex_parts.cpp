// Ops between real and complex numbers.
#include <complex>

#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/tiled_kernel.hpp"

namespace troupe::cpu {
namespace {

template <class T>
void join_loop(const void* const* inputs, void* out, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<std::complex<T>*>(out)[i] = {static_cast<const T*>(inputs[0])[i],
                                             static_cast<const T*>(inputs[1])[i]};
  }
}

KernelPtr join(const Operation& op) {
  return tiled(op, op.dtype(0) == DType::float32 ? join_loop<float> : join_loop<double>);
}

enum class Part { real, imaginary, angle, magnitude };

template <Part part, class T>
T part_of(std::complex<T> z) {
  if (part == Part::real) return z.real();
  if (part == Part::imaginary) return z.imag();
  if (part == Part::angle) return std::arg(z);
  return std::abs(z);
}

template <Part part, class T>
void part_loop(const void* const* inputs, void* out, std::int64_t count) {
  const auto* values = static_cast<const std::complex<T>*>(inputs[0]);
  for (std::int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = part_of<part>(values[i]);
}

template <Part part>
KernelPtr take(const Operation& op) {
  return tiled(op,
               op.dtype(0) == DType::complex64 ? part_loop<part, float> : part_loop<part, double>);
}

}  // namespace

KernelTable complex_parts_kernels() {
  return {
      {"Complex", join},
      {"Real", take<Part::real>},
      {"Imag", take<Part::imaginary>},
      {"Angle", take<Part::angle>},
      {"ComplexAbs", take<Part::magnitude>},
  };
}

}  // namespace troupe::cpu
