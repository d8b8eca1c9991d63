#pragma once

#include <vector>

#include "devices/ops/nn/window.hpp"

namespace troupe::cpu {

/// A convolution or a pooling, split into pieces for one thread each: some whole images, or some
/// lines of one image.
struct ImagePartition {
  /// Whose lines are split without overlap. On the other side of the op, pieces overlap.
  enum class Lines : std::uint8_t { whole_images, of_output, of_input };

  struct Piece {
    /// An index into `windows`.
    std::size_t window;
    /// The offsets count elements.
    std::int64_t input_offset;
    std::int64_t output_offset;
  };

  /// The distinct geometries of the pieces.
  std::vector<Window> windows;
  std::vector<Piece> pieces;

  /// Splits into about `count` pieces, or fewer if the images cannot be split so finely.
  static ImagePartition of(const Window& whole, std::int64_t count, Lines lines);
};

}  // namespace troupe::cpu
