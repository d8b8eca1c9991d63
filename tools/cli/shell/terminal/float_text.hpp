#pragma once

#include <string>
#include <troupe/dtype.hpp>
#include <vector>

// Floats as numpy prints them. `dtype` is the type that they had, which decides their digits.
namespace troupe::cli::shell {

/// The elements of an array, all in one notation and of one width.
std::vector<std::string> float_column(const std::vector<double>& values, DType dtype,
                                      bool with_plus = false);
/// Formats a scalar. The parts of a complex number do without the ".0" of a whole number.
std::string scalar_float_text(double value, DType dtype, bool with_point = true);

}  // namespace troupe::cli::shell
