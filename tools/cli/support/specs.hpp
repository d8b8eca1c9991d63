#pragma once

#include <optional>
#include <string>
#include <troupe/troupe.hpp>
#include <vector>

// Small questions about signatures and tensors that several commands ask.
namespace troupe::cli {

/// As in "float32[?,784]".
std::string type_text(const TensorSpec& spec);

/// Throws InvalidArgument, listing the names that there are. `role` is "input" or "output".
const TensorSpec& find_spec(const Signature& signature, const std::vector<TensorSpec>& specs,
                            std::string_view role, const std::string& name);

/// Whether a call changes variables.
bool is_stateful(const Signature& signature);
/// Whether it draws new random numbers in each call.
bool is_random(const Signature& signature);

/// Whether `troupe` feeds this input itself, to tell a step's collectives their group.
bool is_group_input(const std::string& name);
/// Adds the group inputs that `signature` has and `inputs` lacks.
void feed_group(const Signature& signature, int size, int key, NamedTensors& inputs);

/// The value of a tensor of one integer or float.
std::optional<double> number_of(const Tensor& tensor);

}  // namespace troupe::cli
