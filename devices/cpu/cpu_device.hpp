#pragma once

#include "devices/device.hpp"

namespace troupe {

/// The host's processor, as "CPU:<index>", using at most `threads` at a time.
DevicePtr make_cpu_device(int threads, int index = 0);

}  // namespace troupe
