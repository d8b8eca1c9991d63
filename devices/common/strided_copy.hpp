#pragma once

#include <cstddef>

#include "devices/ops/schema/strided_view.hpp"
#include "troupe/dtype.hpp"

namespace troupe {

/// Walks a strided view in runs of equally spaced elements.
class StridedCursor {
 public:
  /// Starts at the `index`th element of `view`, which must not be empty.
  StridedCursor(const StridedView& view, std::int64_t index)
      : view_(&view), position_(view.offset) {
    for (int i = view.rank - 1; i >= 0; --i) {
      counters_[i] = i == 0 ? index : index % view.axes[i].size;
      position_ += counters_[i] * view.axes[i].stride;
      index /= view.axes[i].size;
    }
  }

  std::int64_t position() const { return position_; }
  std::int64_t stride() const { return view_->axes[view_->rank - 1].stride; }
  /// The elements that are left in the current run.
  std::int64_t run() const {
    return view_->axes[view_->rank - 1].size - counters_[view_->rank - 1];
  }

  /// `count` is at most `run()`.
  void advance(std::int64_t count) {
    for (int i = view_->rank - 1; i >= 0; --i) {
      const auto [size, stride] = view_->axes[i];
      counters_[i] += count;
      position_ += count * stride;
      if (counters_[i] < size) return;
      counters_[i] = 0;
      position_ -= size * stride;
      count = 1;
    }
  }

 private:
  const StridedView* view_;
  std::int64_t position_;
  std::array<std::int64_t, StridedView::max_rank> counters_{};
};

/// Splits [first, last) into ranges in which every cursor has a constant stride, and calls
/// `body(count, cursors...)` for each.
template <class Body, class... Cursors>
void for_each_run(std::int64_t first, std::int64_t last, const Body& body, Cursors... cursors) {
  while (first < last) {
    const std::int64_t count = std::min({last - first, cursors.run()...});
    body(count, cursors...);
    (cursors.advance(count), ...);
    first += count;
  }
}

/// Copies `count` elements from the place of one cursor to that of another.
void copy_elements(DType dtype, std::int64_t count, const void* source, StridedCursor from,
                   void* target, StridedCursor to);

/// Copies `bytes` of contiguous elements, which may be strings.
void copy_contiguous(DType dtype, const void* source, void* target, std::size_t bytes);

}  // namespace troupe
