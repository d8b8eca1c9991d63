#pragma once

#include "devices/cuda/primitives/thread_groups.cuh"
#include "devices/cuda/primitives/typed_arrays.cuh"

namespace troupe::cuda {

/// A tensor as rows along its last axis.
struct Rows {
  unsigned count;
  unsigned length;

  static Rows of(const Shape& shape) {
    const int last = shape.rank() - 1;
    return {static_cast<unsigned>(shape.elements(0, last)), static_cast<unsigned>(shape[last])};
  }

  /// Calls `visitor(ThreadGroup{}, T{})` with the thread group that suits the rows, and their
  /// dtype.
  template <class Visitor>
  auto visit(DType dtype, const Visitor& visitor) const {
    return visit_float(dtype, [&](auto number) {
      return visit_thread_group(length, [&](auto team) { return visitor(team, number); });
    });
  }
};

/// One thread's part of a row that its thread group reads several times. The first elements stay in
/// registers, and the rest are reread from the cache.
template <class ThreadGroup, class T>
class RowFragment {
 public:
  __device__ RowFragment(const T* row, unsigned length) : row_(row), length_(length) {
#pragma unroll
    for (unsigned k = 0; k < held; ++k) {
      if (column(k) < length) values_[k] = static_cast<float>(row[column(k)]);
    }
  }

  /// Calls `body(column, value)`.
  template <class Body>
  __device__ void each(const Body& body) const {
#pragma unroll
    for (unsigned k = 0; k < held; ++k) {
      if (column(k) < length_) body(column(k), values_[k]);
    }
    for (unsigned i = column(held); i < length_; i += ThreadGroup::size) {
      body(i, static_cast<float>(row_[i]));
    }
  }

  /// The sum of `term(column, value)` over the whole row.
  template <class Term>
  __device__ float sum(const Term& term) const {
    float total = 0;
    each([&](unsigned i, float x) { total += term(i, x); });
    return ThreadGroup::reduce(total, [](float a, float b) { return a + b; });
  }

  /// The row's maximum, ignoring NaN.
  __device__ float max_value() const {
    float highest = -INFINITY;
    each([&](unsigned, float x) { highest = fmaxf(highest, x); });
    return ThreadGroup::reduce(highest, [](float a, float b) { return fmaxf(a, b); });
  }

 private:
  static constexpr unsigned held = 8;

  __device__ static unsigned column(unsigned k) {
    return ThreadGroup::lane() + (k * ThreadGroup::size);
  }

  const T* row_;
  unsigned length_;
  std::array<float, held> values_{};
};

}  // namespace troupe::cuda
