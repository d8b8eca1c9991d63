#pragma once

#include "troupe/tensor.hpp"

// A literal is a number written beside a tensor, as in `x * 2`. It is kept as a scalar of 64
// bits, and takes that tensor's dtype once that is known.
namespace troupe {

/// This op converts its attribute "value" to the dtype of its input.
inline constexpr std::string_view literal_op = "_Literal";

/// Throws InvalidArgument for a float as an integer, and for an integer that does not fit.
Tensor literal_as(const Tensor& literal, DType dtype);
/// Converts a literal with no tensor beside it to float32 or int32.
Tensor literal_alone(const Tensor& literal);

}  // namespace troupe
