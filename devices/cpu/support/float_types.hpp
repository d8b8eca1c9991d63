#pragma once

#include "messages/support/fail.hpp"

namespace troupe::cpu {

/// Calls `visitor(float{})` or `visitor(double{})`.
template <class Visitor>
auto visit_float_type(DType dtype, const Visitor& visitor) {
  if (dtype == DType::float32) return visitor(float{});
  if (dtype != DType::float64) fail(Code::unimplemented, "{} is not supported here", dtype);
  return visitor(double{});
}

}  // namespace troupe::cpu
