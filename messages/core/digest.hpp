#pragma once

#include <string>

#include "troupe/tensor.hpp"

namespace troupe {

/// The SHA-256 of a host tensor's dtype, shape and values. Unlike a Fingerprint, it identifies the
/// tensor across processes, and among clients that do not trust each other.
std::string digest_of(const Tensor& tensor);

}  // namespace troupe
