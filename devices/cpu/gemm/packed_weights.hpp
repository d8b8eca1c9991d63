#pragma once

#include "devices/function_ref.hpp"
#include "devices/ops/schema/operation.hpp"
#include "messages/fingerprint.hpp"

namespace troupe::cpu {

/// The constant weights of a matrix product or a convolution, its input 1, as `pack(from, to)`
/// writes them into `floats` floats. It gets them in float32, with their deferred scale applied.
/// Kernels that ask for the same `form` share one copy, whatever their other shapes. If that
/// form is panels of `panel_depth` rows, they are scaled instead, which spares a copy.
Tensor packed_weights(const Operation& op, const Fingerprint& form, std::int64_t floats,
                      FunctionRef<void(const float*, float*)> pack, std::int64_t panel_depth = 0);

/// The same in their own layout. They are copied only if they have to be converted or scaled.
Tensor plain_weights(const Operation& op);

}  // namespace troupe::cpu
