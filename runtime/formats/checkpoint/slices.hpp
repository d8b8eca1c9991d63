#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "troupe/tensor.hpp"

// A partitioned variable is saved as blocks, and may be restored as other ones.
namespace troupe {

/// A block of a tensor, as checkpoints and restore ops state it.
struct Slice {
  /// The length of an extent that covers its whole axis.
  static constexpr std::int64_t all = -1;

  struct Extent {
    std::int64_t start = 0;
    std::int64_t length = all;
  };

  /// Parses RestoreV2's "4 6 0,2:-": the tensor's shape, which must be `whole`, and then each
  /// extent. The empty text means the whole tensor.
  static Slice parse(const std::string& text, const Shape& whole);

  /// The key of the entry that holds this slice of the tensor `name`.
  std::string key(const std::string& name) const;

  std::vector<Extent> extents;
};

/// A slice that is known to lie within its tensor.
struct Block {
  /// Throws InvalidArgument if the slice does not lie within `whole`.
  Block(const Slice& slice, const Shape& whole);

  /// What it shares with `other`, if anything.
  std::optional<Block> overlap(const Block& other) const;

  friend bool operator==(const Block&, const Block&) = default;

  std::vector<std::int64_t> corner;
  Shape size;
};

/// The values of one block.
struct Fragment {
  Block block;
  Tensor values;
};

/// Throws DataLoss unless the fragments cover `wanted`.
Tensor assemble(DType dtype, const Block& wanted, std::span<const Fragment> fragments);

}  // namespace troupe
