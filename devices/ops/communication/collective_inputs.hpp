#pragma once

#include <string_view>

// Which inputs of a collective op are data, and which are keys that only the host reads.
namespace troupe {

/// Whether the op exchanges the caller's tensors, and not only keys.
bool carries_data(std::string_view op);
/// The position of the op's first input that is not data, but names its group or its shape.
int first_key_of(std::string_view op);

}  // namespace troupe
