#pragma once

#include <memory>

#include "devices/core/device.hpp"
#include "devices/core/interconnect.hpp"

namespace troupe::cuda {

/// `device` must outlive the result. Returns null in a build without NCCL's header. Neither the GPU
/// nor the library is touched until the first collective.
std::unique_ptr<Interconnect> make_interconnect(Device& device);

}  // namespace troupe::cuda
