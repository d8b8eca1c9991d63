#include "devices/cpu/array/blocked_copy.hpp"

#include <algorithm>
#include <cstdlib>

#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

using Axis = BlockedCopy::Axis;

// Tall, narrow blocks read a few long runs, which the prefetcher follows.
constexpr std::int64_t block_height = 256;
constexpr std::int64_t patch_area = 2048;
// From this length on, a library call for each contiguous run is faster.
constexpr std::int64_t long_run = 8;

/// The axes that both views have in common, innermost first. It is empty if they have no common
/// split.
std::vector<Axis> shared_axes(StridedView from, StridedView to) {
  std::vector<Axis> axes;
  while (from.rank > 0 && to.rank > 0) {
    const std::int64_t size = std::min(from.axes[from.rank - 1].size, to.axes[to.rank - 1].size);
    axes.push_back({size, from.axes[from.rank - 1].stride, to.axes[to.rank - 1].stride});
    for (StridedView* view : {&from, &to}) {
      StridedView::Axis& last = view->axes[view->rank - 1];
      if (last.size % size != 0) return {};
      last = {last.size / size, last.stride * size};
      if (last.size == 1) --view->rank;
    }
  }
  return axes;
}

}  // namespace

std::optional<BlockedCopy> BlockedCopy::of(const Rearrangement::Copy& copy, DType dtype) {
  if (holds_objects(dtype) || size_of(dtype) > sizeof(std::uint64_t)) return {};
  std::vector<Axis> axes = shared_axes(copy.from, copy.to);
  if (axes.size() < 2 || std::ssize(axes) > StridedView::max_rank) return {};
  BlockedCopy result;
  Axis& columns = result.columns_ = axes[0];
  const bool is_transposing = std::abs(columns.from_stride) > 1;
  if (!is_transposing && columns.size >= long_run) return {};

  // A transposition's rows are the axis along which the source is closest together.
  const auto closeness = [](const Axis& axis) { return std::abs(axis.from_stride); };
  const auto chosen = is_transposing
                          ? std::ranges::min_element(axes.begin() + 1, axes.end(), {}, closeness)
                          : axes.begin() + 1;
  Axis& rows = result.rows_ = *chosen;
  axes.erase(chosen);
  // The inner loop takes the columns, so they should be the longer side.
  if (columns.size < std::min(rows.size, long_run)) std::swap(rows, columns);
  rows.block_size = std::min(rows.size, block_height);
  columns.block_size = patch_area / rows.block_size;

  result.from_.offset = copy.from.offset;
  result.to_.offset = copy.to.offset;
  for (std::size_t i = axes.size() - 1; i > 0; --i) {
    result.from_.push_back(axes[i].size, axes[i].from_stride);
    result.to_.push_back(axes[i].size, axes[i].to_stride);
  }
  result.element_bytes_ = size_of(dtype);
  return result;
}

template <class Bits>
void BlockedCopy::run_as(const void* source, void* target, std::int64_t first,
                         std::int64_t last) const {
  // Local copies, which the compiler knows that the writes cannot alias.
  const Axis rows = rows_;
  const Axis columns = columns_;
  const std::int64_t across = columns.blocks();
  const std::int64_t per_plane = rows.blocks() * across;
  for (std::int64_t patch = first; patch < last; ++patch) {
    const Bits* read = static_cast<const Bits*>(source) + from_.position(patch / per_plane);
    Bits* write = static_cast<Bits*>(target) + to_.position(patch / per_plane);
    const std::int64_t top = patch % per_plane / across * rows.block_size;
    const std::int64_t left = patch % per_plane % across * columns.block_size;
    const std::int64_t bottom = std::min(top + rows.block_size, rows.size);
    const std::int64_t right = std::min(left + columns.block_size, columns.size);
    for (std::int64_t i = top; i < bottom; ++i) {
#pragma GCC unroll 4
      for (std::int64_t j = left; j < right; ++j) {
        write[(i * rows.to_stride) + (j * columns.to_stride)] =
            read[(i * rows.from_stride) + (j * columns.from_stride)];
      }
    }
  }
}

void BlockedCopy::run(const void* source, void* target, std::int64_t first,
                      std::int64_t last) const {
  switch (element_bytes_) {
    case 1: return run_as<std::uint8_t>(source, target, first, last);
    case 2: return run_as<std::uint16_t>(source, target, first, last);
    case 4: return run_as<std::uint32_t>(source, target, first, last);
    default: return run_as<std::uint64_t>(source, target, first, last);
  }
}

}  // namespace troupe::cpu
