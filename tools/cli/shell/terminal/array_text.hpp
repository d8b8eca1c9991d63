#pragma once

#include <string>
#include <troupe/tensor.hpp>
#include <vector>

namespace troupe::cli::shell {

/// The lines that numpy's `print` gives for `tensor`, with its default options.
std::vector<std::string> array_lines(const Tensor& tensor);

}  // namespace troupe::cli::shell
