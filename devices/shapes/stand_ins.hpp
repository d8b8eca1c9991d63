#pragma once

#include "devices/shapes/context.hpp"

namespace troupe::inference {

/// Runs the op's rule for known shapes several times, with different stand-ins for the unknown
/// sizes, and adds the sizes on which all runs agree to the outputs. It never refuses a node,
/// since other sizes might fit, and adds nothing unless all ranks are known.
void by_stand_ins(Context& context);

/// Keeps the sizes that `a` and `b` share.
PartialShape common_shape(const PartialShape& a, const PartialShape& b);

}  // namespace troupe::inference
