#pragma once

#include <cstdint>

#include "devices/ops/math/formula.hpp"
#include "troupe/dtype.hpp"

namespace troupe::cpu {

/// out[i] = formula(a[i], b[i]) over dense arrays. `out` may be `a` or `b`.
using Loop = void (*)(Formula formula, float alpha, const void* a, const void* b, void* out,
                      std::int64_t count);

/// The loop for `formula` on numbers or bools of `dtype`.
Loop loop_for(DType dtype, Formula formula);

/// The part of `loop_for` that serves complex64 and complex128.
Loop complex_loop_for(DType dtype, Formula formula);

}  // namespace troupe::cpu
