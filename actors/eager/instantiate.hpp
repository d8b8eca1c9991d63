#pragma once

#include "actors/eager/kernel_cache.hpp"
#include "actors/eager/operation.hpp"

namespace troupe {

class ResourceManager;

/// Places and compiles an op or a function on the devices of `placement`, whose target it chooses.
/// The inputs in `constants` are folded in. `placed` is a function's earlier placement, or null.
/// The result has no keys yet.
std::shared_ptr<CachedKernel> instantiate(const EagerOperation& operation,
                                          const Arguments& arguments,
                                          std::span<const int> constants, Placement placement,
                                          ResourceManager& resources, KernelCache& cache,
                                          std::shared_ptr<PlacedCall> placed);

/// What `instantiate` would make of an op, at a tenth of the cost, or null. `similar` has a
/// `resizable_node`, and was made for other sizes and other values of the same `constants`.
CachedKernelPtr resize(const CachedKernelPtr& similar, const Arguments& arguments,
                       std::span<const int> constants);

/// `inputs`, followed by the resources that `placed` declares. The anonymous ones are new.
std::vector<HandleDataPtr> with_declared(std::span<const HandleDataPtr> inputs,
                                         const PlacedCall& placed, ResourceManager& resources);

/// The kernel's function, bound to the variables among `inputs`, which `with_declared` has
/// completed.
std::shared_ptr<BoundFunction> bind_to_variables(const CachedKernel& kernel,
                                                 std::span<const HandleDataPtr> inputs);
/// The arguments that are not variables.
std::vector<Tensor> non_variable_arguments(const EagerOperation& operation,
                                           const Arguments& arguments);

}  // namespace troupe
