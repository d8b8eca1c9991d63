#pragma once

#include <vector>

#include "devices/ops/nn/window.hpp"

namespace troupe::cpu {

/// A windowed op, cut into pieces that one thread each can compute: some whole images, or some
/// lines of one image.
struct WindowPieces {
  /// Which lines a piece has to itself. On the other side, pieces overlap.
  enum class Lines : std::uint8_t { whole_images, of_output, of_input };

  struct Piece {
    /// Among `windows`.
    std::size_t window;
    /// In elements.
    std::int64_t input_offset;
    std::int64_t output_offset;
  };

  /// The distinct ones.
  std::vector<Window> windows;
  std::vector<Piece> pieces;

  /// About `count` of them, or fewer where it cannot be cut so finely.
  static WindowPieces of(const Window& whole, std::int64_t count, Lines lines);
};

}  // namespace troupe::cpu
