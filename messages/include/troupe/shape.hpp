#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "troupe/export.hpp"

namespace troupe {

/// A tensor's dimensions. The default is a scalar.
class TROUPE_API Shape {
 public:
  /// The gradient of a Tile doubles the rank, and Keras upsamples volumes by tiling six dimensions.
  static constexpr int max_rank = 12;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims);
  explicit Shape(std::span<const std::int64_t> dims);

  /// Throws for a negative size, more than `max_rank` dimensions, or an absurd element count.
  void push_back(std::int64_t size);

  int rank() const { return rank_; }
  std::int64_t operator[](int axis) const { return dims_[axis]; }
  const std::int64_t* begin() const { return dims_.data(); }
  const std::int64_t* end() const { return dims_.data() + rank_; }

  std::int64_t elements() const { return elements(0, rank_); }
  /// The product of the dimensions from `first` up to, but without, `last`.
  std::int64_t elements(int first, int last) const;
  /// This shape with one dimension replaced.
  Shape with(int axis, std::int64_t size) const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<std::int64_t, max_rank> dims_{};
  int rank_ = 0;
};

/// A declared shape. A size of -1 is open, and without `dims` so is the rank.
struct TROUPE_API PartialShape {
  std::optional<std::vector<std::int64_t>> dims;

  bool admits(const Shape& shape) const;
};

/// As in "[2,3]".
TROUPE_API std::string to_string(const Shape& shape);
/// As in "[?,784]", or "[...]" for an open rank.
TROUPE_API std::string to_string(const PartialShape& shape);

}  // namespace troupe
