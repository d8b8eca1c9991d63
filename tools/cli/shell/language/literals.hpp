#pragma once

#include "shell/language/value.hpp"

namespace troupe::cli::shell {

/// Whether the value is a bool, a number, a string, or nested lists of those.
bool is_literal(const Value& value);

/// The dtype that a literal has by itself. As in TensorFlow, that is float32 for floats, and int32
/// for integers that fit.
DType natural_dtype(const Value& literal);
/// Throws unless the literal's lists form an array and `dtype` can hold its elements. An invalid
/// `dtype` stands for `natural_dtype`.
Tensor literal_tensor(const Value& literal, DType dtype = DType::invalid);
/// Converts a scalar or a vector to a literal, for use as an attribute or an index.
Value literal_from(const Tensor& tensor);

/// The value of an integer or a float.
double number_of(const Value& number);
/// The result of an arithmetic op on numbers, as a number. Nothing for other ops and operands.
std::optional<Value> fold(std::string_view op, const std::vector<Value>& operands);

}  // namespace troupe::cli::shell
