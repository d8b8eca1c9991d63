#include "devices/ops/support/order_keys.hpp"

#include "messages/core/dtypes.hpp"
#include "messages/core/half.hpp"

namespace troupe {
namespace {

constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;

template <class T>
std::uint64_t key_of(T number) {
  if constexpr (std::is_unsigned_v<T>) {
    return number;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(+number) ^ sign_bit;
  } else if constexpr (std::is_floating_point_v<T>) {
    // Adding zero turns -0 into 0.
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(number) + 0.0);
    const std::uint64_t flipped = bits ^ ((0 - (bits >> 63U)) | sign_bit);
    return std::isnan(number) ? highest_key : flipped;
  } else {
    return key_of(static_cast<float>(number));
  }
}

}  // namespace

void write_order_keys(DType dtype, const void* numbers, std::int64_t first,
                      std::span<std::uint64_t> keys) {
  const auto write = [&]<class T>(T) {
    const T* read = static_cast<const T*>(numbers) + first;
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = key_of(read[i]);
  };
  if (dtype == DType::float16) return write(_Float16{});
  if (dtype == DType::bfloat16) return write(BFloat16(0));
  visit_arithmetic(dtype, write);
}

}  // namespace troupe
