#pragma once

#include <optional>

#include "devices/ops/schema/rearrangement.hpp"

namespace troupe::cpu {

/// A cache-blocked copy, for views whose contiguous runs are short. It serves transposes, and
/// slices and concatenations along a narrow last axis.
class BlockedCopy {
 public:
  /// Returns nothing if copying run by run is as fast, or if the elements are objects.
  static std::optional<BlockedCopy> of(const Rearrangement::Copy& copy, DType dtype);

  std::int64_t blocks() const { return from_.elements() * rows_.blocks() * columns_.blocks(); }
  void run(const void* source, void* target, std::int64_t first, std::int64_t last) const;

  struct Axis {
    std::int64_t size = 1;
    std::int64_t from_stride = 0;
    std::int64_t to_stride = 0;
    std::int64_t block_size = 1;

    std::int64_t blocks() const { return (size + block_size - 1) / block_size; }
  };

 private:
  template <class Bits>
  void run_as(const void* source, void* target, std::int64_t first, std::int64_t last) const;

  /// Where each plane of rows and columns starts.
  StridedView from_;
  StridedView to_;
  Axis rows_;
  Axis columns_;
  std::size_t element_bytes_ = 0;
};

}  // namespace troupe::cpu
