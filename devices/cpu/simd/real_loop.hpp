#pragma once

#include <cstddef>

#include "devices/ops/math/formula.hpp"

namespace troupe::cpu {

/// out[i] = formula(a[i], b[i]), for any formula from floats to floats. T is float or double.
template <class T>
void apply_one_by_one(Formula formula, float alpha, const T* a, const T* b, T* out,
                      std::size_t count);

}  // namespace troupe::cpu
