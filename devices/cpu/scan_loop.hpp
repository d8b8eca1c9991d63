#pragma once

#include "devices/cpu/kernels.hpp"

namespace troupe::cpu {

KernelPtr scan_loop(const Operation& op);

}  // namespace troupe::cpu
