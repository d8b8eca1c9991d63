#pragma once

#include "devices/cpu/avx/method.hpp"

namespace troupe::cpu::avx {

/// A forward convolution with any groups and dilations. Null where oneDNN does better.
MethodPtr grouped_method(const Convolution& geometry);

}  // namespace troupe::cpu::avx
