#include "devices/cpu/merge.hpp"

#include "devices/cpu/simd.hpp"
#include "devices/cpu/typed_formula.hpp"
#include "messages/dtypes.hpp"

namespace troupe::cpu {

Tensor merge(Formula formula, const Tensor& a, const Tensor& b) {
  return Tensor::build(a.dtype(), a.shape(), [&](void* memory) {
    visit_arithmetic(a.dtype(), [&]<class T>(T) {
      const auto left = a.values<T>();
      const auto right = b.values<T>();
      if constexpr (std::is_same_v<T, float>) {
        simd::apply(formula, 0, left.data(), right.data(), static_cast<T*>(memory), left.size());
      } else {
        std::ranges::transform(left, right, static_cast<T*>(memory),
                               [&](T x, T y) { return apply_typed(formula, x, y); });
      }
    });
  });
}

Tensor assemble(std::span<const Tensor> chunks, const Shape& shape, int divisor) {
  const DType dtype = chunks.front().dtype();
  return Tensor::build(dtype, shape, [&](void* memory) {
    visit_arithmetic(dtype, [&]<class T>(T) {
      T* next = static_cast<T*>(memory);
      for (const Tensor& chunk : chunks) {
        const auto values = chunk.values<T>();
#pragma omp simd
        for (std::size_t i = 0; i < values.size(); ++i) {
          next[i] = static_cast<T>(values[i] / static_cast<T>(divisor));
        }
        next += values.size();
      }
    });
  });
}

}  // namespace troupe::cpu
