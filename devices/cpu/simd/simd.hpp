#pragma once

#include <cstddef>

#include "devices/ops/math/formula.hpp"

// Loops over float arrays, compiled for several instruction sets and chosen at run time. No array
// needs to be aligned, and an element's result does not depend on its position.
namespace troupe::cpu::simd {

/// out[i] = formula(a[i], b[i]). `out` may be `a` or `b`.
void apply(Formula formula, float alpha, const float* a, const float* b, float* out,
           std::size_t count);

/// Combines all of `values` by add, multiply, maximum or minimum.
float reduce(Formula formula, const float* values, std::size_t count);

/// Reduces each column of a [rows, columns] matrix whose rows are `stride` apart.
void reduce_columns(Formula formula, const float* values, std::size_t rows, std::size_t stride,
                    float* out, std::size_t columns);

}  // namespace troupe::cpu::simd
