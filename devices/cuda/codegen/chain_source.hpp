#pragma once

#include <string>

#include "devices/cuda/codegen/chain.hpp"

namespace troupe::cuda {

/// A chain as CUDA source. Sizes, strides and offsets are arguments, so that new shapes seldom need
/// a compilation.
struct ChainSource {
  static constexpr int block = 256;

  /// The kernel's one parameter starts with these numbers, whose count is even. The addresses of
  /// the inputs, each advanced by its view's offset, and of the outputs follow.
  std::vector<std::uint32_t> numbers;
  std::string text;
  /// How many elements a thread computes.
  int width;

  static ChainSource of(const Chain& chain, std::int64_t elements);
};

/// A formula as an expression of `a`, `b` and `alpha`, whose type is `T`. Floats are stored as
/// `S`. For integers, `U` is an unsigned type that holds `T`, and for floats it is `T`.
std::string_view expression_of(Formula formula, bool is_floating);

}  // namespace troupe::cuda
