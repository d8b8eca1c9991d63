#include "devices/ops/schema/strided_view.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

void StridedView::push_back(std::int64_t size, std::int64_t stride) {
  if (size == 1) return;
  Axis& last = axes[rank - 1];
  if (last.size == 1 || last.stride == size * stride) {
    last = {last.size * size, stride};
  } else {
    if (rank == max_rank) fail(Code::unimplemented, "a copy has at most {} axes", max_rank);
    axes[rank++] = {size, stride};
  }
}

std::int64_t StridedView::elements() const {
  std::int64_t count = 1;
  for (int i = 0; i < rank; ++i) count *= axes[i].size;
  return count;
}

std::vector<std::int64_t> strides_of(const Shape& shape) {
  std::vector<std::int64_t> strides(shape.rank());
  for (int i = 0; i < shape.rank(); ++i) strides[i] = shape.elements(i + 1, shape.rank());
  return strides;
}

StridedView whole(const Shape& shape) {
  StridedView view;
  view.push_back(shape.elements(), 1);
  return view;
}

StridedView block(const Shape& shape, std::span<const std::int64_t> corner, const Shape& size) {
  const auto strides = strides_of(shape);
  StridedView view;
  for (int i = 0; i < shape.rank(); ++i) {
    view.offset += corner[i] * strides[i];
    view.push_back(size[i], strides[i]);
  }
  return view;
}

StridedView broadcast(const Shape& shape, const Shape& target) {
  if (shape == target && shape.elements() > 0) return whole(shape);
  require(broadcast_shape(shape, target) == target, "cannot broadcast {} to {}", shape, target);
  const int missing = target.rank() - shape.rank();
  StridedView view;
  for (int i = 0; i < target.rank(); ++i) {
    const bool repeated = i < missing || shape[i - missing] == 1;
    view.push_back(target[i], repeated ? 0 : shape.elements(i - missing + 1, shape.rank()));
  }
  return view;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 0; --from_end) {
    const std::int64_t x = from_end <= a.rank() ? a[a.rank() - from_end] : 1;
    const std::int64_t y = from_end <= b.rank() ? b[b.rank() - from_end] : 1;
    require(x == y || x == 1 || y == 1, "shapes {} and {} do not broadcast", a, b);
    result.push_back(x == 1 ? y : x);
  }
  return result;
}

}  // namespace troupe
