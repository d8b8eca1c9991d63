#pragma once

#include "devices/ops/array/indexing.hpp"
#include "troupe/dtype.hpp"

namespace troupe::cpu {

/// An array of any dtype that `require_indices` admits.
class IndexReader {
 public:
  IndexReader(const void* data, DType dtype) : data_(data), dtype_(dtype) {}

  std::int64_t operator[](std::int64_t i) const {
    if (dtype_ == DType::int32) return static_cast<const std::int32_t*>(data_)[i];
    if (dtype_ == DType::int64) return static_cast<const std::int64_t*>(data_)[i];
    if (dtype_ == DType::int16) return static_cast<const std::int16_t*>(data_)[i];
    if (dtype_ == DType::int8) return +static_cast<const std::int8_t*>(data_)[i];
    return static_cast<const std::uint8_t*>(data_)[i];
  }

  /// Throws unless the index is in [0, limit).
  std::int64_t below(std::int64_t limit, std::int64_t i) const {
    const std::int64_t index = (*this)[i];
    if (index < 0 || index >= limit) throw_out_of_range(index, limit);
    return index;
  }

  /// The row that the `i`th coordinates name, or -1 if they are out of range and the op skips
  /// those.
  std::int64_t row(const Coordinates& coordinates, std::int64_t i) const;

 private:
  [[noreturn]] static void throw_out_of_range(std::int64_t index, std::int64_t limit);

  const void* data_;
  DType dtype_;
};

}  // namespace troupe::cpu
