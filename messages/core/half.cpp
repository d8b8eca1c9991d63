#include "messages/core/half.hpp"

#include <algorithm>

namespace troupe {
namespace {

template <class From, class To>
void convert(const void* from, void* to, std::int64_t count) {
  const auto* values = static_cast<const From*>(from);
  std::transform(values, values + count, static_cast<To*>(to),
                 [](From value) { return static_cast<To>(value); });
}

}  // namespace

void widen(DType half, const void* from, float* to, std::int64_t count) {
  (half == DType::float16 ? convert<_Float16, float> : convert<BFloat16, float>)(from, to, count);
}

void narrow(DType half, const float* from, void* to, std::int64_t count) {
  (half == DType::float16 ? convert<float, _Float16> : convert<float, BFloat16>)(from, to, count);
}

}  // namespace troupe
