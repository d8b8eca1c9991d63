#pragma once

#include "devices/device.hpp"

namespace troupe {

/// The CPU with a budget of `threads`, or of all its cores for 0, and then any GPUs.
Devices find_local_devices(int threads);

}  // namespace troupe
