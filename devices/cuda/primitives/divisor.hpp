#pragma once

#include <bit>
#include <cstdint>

#include "devices/ops/schema/host_device.hpp"

namespace troupe::cuda {

/// Divides numbers below 2^31 by multiplying, because a GPU has no instruction that divides.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(std::int64_t value)
      : value_(static_cast<unsigned>(value)),
        shift_(31 + std::bit_width(value_ - 1)),
        factor_(static_cast<unsigned>(((std::uint64_t{1} << shift_) / value_) + 1)) {}

  /// Leaves the quotient in `number`.
  TROUPE_HOST_DEVICE unsigned take_remainder(unsigned& number) const {
    const unsigned whole = number;
    number = static_cast<unsigned>((std::uint64_t{whole} * factor_) >> shift_);
    return whole - (number * value_);
  }

  unsigned factor() const { return factor_; }
  unsigned shift() const { return shift_; }

 private:
  unsigned value_ = 1;
  unsigned shift_ = 0;
  unsigned factor_ = 1;
};

}  // namespace troupe::cuda
