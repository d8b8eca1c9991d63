#pragma once

#include "messages/graph/fingerprint.hpp"
#include "messages/support/function_ref.hpp"

// Lets all plans of the process share tensors that are computed from weights. The table holds weak
// references, so a tensor is found only while some plan holds it. Both functions are thread-safe.
namespace troupe {

/// Returns what `make` computes from `source`, or an earlier result for the same `source` and
/// `recipe`. `recipe` must cover everything else that the result depends on. The result keeps
/// `source` alive.
Tensor derived_from(const Tensor& source, const Fingerprint& recipe, FunctionRef<Tensor()> make);

/// Returns an earlier tensor with the same type and contents, or else `tensor`, which must be in
/// host memory.
Tensor interned(const Tensor& tensor);

}  // namespace troupe
