#pragma once

#include <memory>

#include "devices/core/device.hpp"
#include "devices/core/interconnect.hpp"

namespace troupe::cuda {

/// For a card's device, which must outlast its use. Null in a build without NCCL's header. It
/// touches neither the card nor the library until a collective comes.
std::unique_ptr<Interconnect> make_interconnect(Device& card);

}  // namespace troupe::cuda
