#pragma once

#include "runtime/eager/request.hpp"

namespace troupe {

/// Places and compiles an op or a function on the devices of `placement`, whose target it chooses.
/// The inputs in `constants` are folded in. A function's `routine` may be given. The result has no
/// keys yet.
std::shared_ptr<Instance> instantiate(const Request& request, const Arguments& arguments,
                                      std::span<const int> constants, Placement placement,
                                      std::shared_ptr<PlacedFunction> routine);

/// The instance's routine, tied to the variables among `inputs`.
std::shared_ptr<BoundFunction> callable_of(const Instance& instance,
                                           std::span<const SlotPtr> inputs);
/// The arguments that are not variables.
std::vector<Tensor> plain_arguments(const Request& request, const Arguments& arguments);

}  // namespace troupe
