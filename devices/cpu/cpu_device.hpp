#pragma once

#include "devices/core/device.hpp"

namespace troupe {

/// The host's processor as "CPU:<index>", which uses at most `threads` threads at a time. If
/// `fuses` is false, each node gets a kernel of its own.
DevicePtr make_cpu_device(int threads, int index = 0, bool fuses = true);

}  // namespace troupe
