#pragma once

#include "devices/core/kernel.hpp"
#include "devices/ops/schema/operation.hpp"

// The CPU's kernel factories. `planned_threads` tells each how many threads its runs will have.
namespace troupe::cpu {

using Factory = KernelPtr (*)(const Operation&);

/// How a kernel gets float16 and bfloat16 tensors.
enum class Halves : std::uint8_t {
  /// Its factory sees float32 in their place, and the results are rounded once.
  widened,
  native,
};

struct KernelEntry {
  std::string_view op;
  Factory factory;
  Halves halves = Halves::widened;
};

/// The kernels of one file, for ops of the family `own_kernel`.
using KernelTable = std::vector<KernelEntry>;

// Each of these serves a whole family.
KernelPtr elementwise(const Operation& op);
KernelPtr rearrange(const Operation& op);
KernelPtr reduce(const Operation& op);

/// What `factory` makes for float32, between conversions from and to 16 bits.
KernelPtr widened(const Operation& op, Factory factory);

/// The application's kernel, on the device of this full name.
KernelPtr custom(const Operation& op, const std::string& device);

/// Zeroes the output: the sum of no products.
KernelPtr zeros(const Operation& op);

/// Throws Unimplemented for any other dtype.
void require_float32(DType dtype);

}  // namespace troupe::cpu
