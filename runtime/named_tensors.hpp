#pragma once

#include "troupe/saved_model.hpp"

// Between a signature's names and its function's positions.
namespace troupe {

/// Converts the inputs' dtypes. Throws InvalidArgument for a wrong name, dtype or shape.
std::vector<Tensor> in_order(const Signature& signature, const NamedTensors& inputs);
NamedTensors by_name(const Signature& signature, const std::vector<Tensor>& outputs);

}  // namespace troupe
