#pragma once

#include "devices/ops/schema/operation.hpp"
#include "messages/graph/fingerprint.hpp"
#include "messages/support/function_ref.hpp"

namespace troupe::cpu {

/// Packs the constant weights of a matmul or a convolution, which are its input 1. `pack(from, to)`
/// gets them in float32, with their deferred scale applied, and writes `floats` floats. Kernels
/// that ask for the same `layout` share one copy, whatever their other shapes. If the layout is
/// panels of `panel_depth` rows, the panels are scaled after packing, which saves a copy.
Tensor packed_weights(const Operation& op, const Fingerprint& layout, std::int64_t floats,
                      FunctionRef<void(const float*, float*)> pack, std::int64_t panel_depth = 0);

/// The weights in their original layout. They are copied only if they must be converted or scaled.
Tensor plain_weights(const Operation& op);

}  // namespace troupe::cpu
