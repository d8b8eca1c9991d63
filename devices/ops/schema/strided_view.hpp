#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "devices/ops/schema/host_device.hpp"
#include "troupe/shape.hpp"

namespace troupe {

/// An order in which to visit elements of an array. Strides count elements, and may be zero or
/// negative. There is at least one axis, and axes that can be walked as one are merged.
struct StridedView {
  struct Axis {
    std::int64_t size;
    std::int64_t stride;
  };
  /// A GPU kernel takes a dozen views as its arguments, which have 4 KiB.
  static constexpr int max_rank = 16;

  std::int64_t offset = 0;
  int rank = 1;
  std::array<Axis, max_rank> axes{{{1, 1}}};

  /// Adds an innermost axis.
  void push_back(std::int64_t size, std::int64_t stride);

  std::int64_t elements() const;
  bool is_contiguous() const { return rank == 1 && axes[0].stride == 1; }

  /// Where the `index`th visited element is.
  TROUPE_HOST_DEVICE std::int64_t position(std::int64_t index) const {
    std::int64_t result = offset;
    for (int i = rank - 1; i > 0; --i) {
      result += index % axes[i].size * axes[i].stride;
      index /= axes[i].size;
    }
    return result + (index * axes[0].stride);
  }
};

/// Row-major strides of `shape`.
std::vector<std::int64_t> strides_of(const Shape& shape);
/// All of an array of `shape`, in order.
StridedView whole(const Shape& shape);
/// The block of `size` that starts at `corner` within an array of `shape`.
StridedView block(const Shape& shape, std::span<const std::int64_t> corner, const Shape& size);
/// An array of `shape`, repeated to fill `target`. Throws if it cannot be.
StridedView broadcast(const Shape& shape, const Shape& target);
/// The shape that both `a` and `b` broadcast to. Throws if there is none.
Shape broadcast_shape(const Shape& a, const Shape& b);

}  // namespace troupe
