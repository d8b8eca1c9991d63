#pragma once

#include <optional>

#include "devices/ops/schema/rearrangement.hpp"

namespace troupe::cpu {

/// A copy whose runs are short or strided, done in two-dimensional patches that stay in the cache.
/// It serves transpositions, and slices and joins along a narrow last axis.
class PatchCopy {
 public:
  /// Nothing if going run by run is as fast, or if the elements are objects.
  static std::optional<PatchCopy> of(const Rearrangement::Copy& copy, DType dtype);

  std::int64_t patches() const { return from_.elements() * rows_.patches() * columns_.patches(); }
  void run(const void* source, void* target, std::int64_t first, std::int64_t last) const;

  struct Axis {
    std::int64_t size = 1;
    std::int64_t from_stride = 0;
    std::int64_t to_stride = 0;
    std::int64_t patch_size = 1;

    std::int64_t patches() const { return (size + patch_size - 1) / patch_size; }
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
