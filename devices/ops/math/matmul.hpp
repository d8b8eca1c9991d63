#pragma once

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// The product of a [rows, depth] and a [depth, columns] matrix, either stored transposed. In a
/// batched matmul, these are the operands' last two axes.
struct MatMulDims {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  bool transpose_a;
  bool transpose_b;

  static MatMulDims of(const Operation& op);
};

/// The axes before an operand's matrices.
Shape batch_shape(const Shape& operand);

/// What fusion has appended to a matmul or a convolution, in the order of the fields. The
/// bias and the residual are further inputs of the node.
struct Epilogue {
  enum class Activation : std::uint8_t { none, relu, relu6 };

  bool bias = false;
  bool residual = false;
  Activation activation = Activation::none;

  static constexpr int bias_input = 2;
  int residual_input() const { return bias ? 3 : 2; }

  static Epilogue of(const Attributes& attributes);
  void store(Attributes& attributes) const;
};

/// Factors by output channel, which a kernel applies to its constant weights as it packs them. That
/// spares a scaled copy of the weights.
inline constexpr std::string_view deferred_scale_attribute = "_weight_scale";
/// Returns those factors, or null.
const Tensor* deferred_scale(const Attributes& attributes);

/// Multiplies each of `values` by the factor for its channel, which runs fastest. Both are float32.
Tensor scale_channels(const Tensor& values, const Tensor& factors);

}  // namespace troupe
