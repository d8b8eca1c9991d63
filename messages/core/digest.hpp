#pragma once

#include <string>

#include "troupe/tensor.hpp"

namespace troupe {

/// The SHA-256 of a host tensor's dtype, shape and values. Unlike a Fingerprint, it stands for them
/// across processes, and among clients that do not trust each other.
std::string digest_of(const Tensor& tensor);

}  // namespace troupe
