#include "troupe/shape.hpp"

#include <functional>
#include <numeric>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// Leaves room to multiply by an element size without overflow.
constexpr std::int64_t max_elements = std::int64_t{1} << 48;

std::string bracketed(std::span<const std::int64_t> dims) {
  std::string text = "[";
  for (const std::int64_t size : dims) {
    if (text.size() > 1) text += ',';
    text += size < 0 ? "?" : std::to_string(size);
  }
  return text + "]";
}

}  // namespace

Shape::Shape(std::initializer_list<std::int64_t> dims)
    : Shape(std::span(dims.begin(), dims.size())) {}

Shape::Shape(std::span<const std::int64_t> dims) {
  for (const std::int64_t size : dims) push_back(size);
}

void Shape::push_back(std::int64_t size) {
  require(size >= 0, "a dimension cannot be {}", size);
  if (rank_ == max_rank) {
    fail(Code::unimplemented, "a tensor has at most {} dimensions", max_rank);
  }
  // Empty dimensions count as 1, so that no partial product overflows either.
  std::int64_t count = 1;
  for (const std::int64_t earlier : *this) count *= std::max<std::int64_t>(earlier, 1);
  require(!__builtin_mul_overflow(count, size, &count) && count <= max_elements,
          "shape {} followed by {} has too many elements", *this, size);
  dims_[rank_++] = size;
}

std::int64_t Shape::elements(int first, int last) const {
  return std::accumulate(begin() + first, begin() + last, std::int64_t{1}, std::multiplies());
}

Shape Shape::with(int axis, std::int64_t size) const {
  Shape result;
  for (int i = 0; i < rank_; ++i) result.push_back(i == axis ? size : dims_[i]);
  return result;
}

bool PartialShape::admits(const Shape& shape) const {
  return !dims || std::ranges::equal(*dims, shape, [](std::int64_t declared, std::int64_t actual) {
    return declared < 0 || declared == actual;
  });
}

std::string to_string(const Shape& shape) {
  return bracketed({shape.begin(), shape.end()});
}

std::string to_string(const PartialShape& shape) {
  return shape.dims ? bracketed(*shape.dims) : "[...]";
}

}  // namespace troupe
