#pragma once

#include <string>

#include "devices/cuda/chain.hpp"

namespace troupe::cuda {

/// A chain as CUDA source. That leaves out the number of elements, the outermost sizes and the
/// views' offsets, so that it serves any batch size and any step of a sequence.
struct ChainSource {
  static constexpr int block = 256;

  /// The kernel's one parameter. It takes only as many tensors as it has.
  struct Arguments {
    unsigned elements;
    /// Inputs, each moved on by its view's offset, and then outputs.
    std::array<const void*, Chain::max_tensors> tensors;
  };

  std::string text;
  /// How many elements a thread computes.
  int width;

  static ChainSource of(const Chain& chain, std::int64_t elements);
};

/// A formula as an expression of `a`, `b` and `alpha`, whose type is `T`. Floats are stored as
/// `S`. For integers, `U` is an unsigned type that holds `T`.
std::string_view expression_of(Formula formula, bool is_floating);

}  // namespace troupe::cuda
