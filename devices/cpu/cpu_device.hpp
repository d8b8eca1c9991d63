#pragma once

#include "devices/core/device.hpp"

namespace troupe {

/// The host's processor, as "CPU:<index>", using at most `threads` at a time. Unless it `fuses`,
/// each node has a kernel of its own.
DevicePtr make_cpu_device(int threads, int index = 0, bool fuses = true);

}  // namespace troupe
