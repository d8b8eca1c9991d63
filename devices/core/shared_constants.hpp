#pragma once

#include "devices/function_ref.hpp"
#include "messages/fingerprint.hpp"

// Lets all plans of the process share what is computed from weights. Nothing is kept here: a tensor
// is found again for as long as some plan holds it. Any thread may call these.
namespace troupe {

/// What `make` computes from `source`. `form` stands for all else that the result depends on. The
/// result keeps `source` alive.
Tensor derived_from(const Tensor& source, const Fingerprint& form, FunctionRef<Tensor()> make);

/// An earlier tensor with the same type and contents, or else `tensor`, which is in host memory.
Tensor interned(const Tensor& tensor);

}  // namespace troupe
