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

  /// Calls `visitor(Team{}, T{})` with what suits them, and their dtype.
  template <class Visitor>
  auto visit(DType dtype, const Visitor& visitor) const {
    return visit_float(dtype, [&](auto number) {
      return visit_team(length, [&](auto team) { return visitor(team, number); });
    });
  }
};

/// One thread's share of a row that its team goes over several times. The start of it stays in
/// registers, and the rest comes from the cache again.
template <class Team, class T>
class RowShare {
 public:
  __device__ RowShare(const T* row, unsigned length) : row_(row), length_(length) {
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
    for (unsigned i = column(held); i < length_; i += Team::size) {
      body(i, static_cast<float>(row_[i]));
    }
  }

  /// Of `term(column, value)`, over the whole row.
  template <class Term>
  __device__ float sum(const Term& term) const {
    float total = 0;
    each([&](unsigned i, float x) { total += term(i, x); });
    return Team::reduce(total, [](float a, float b) { return a + b; });
  }

  /// It passes over NaN.
  __device__ float peak() const {
    float highest = -INFINITY;
    each([&](unsigned, float x) { highest = fmaxf(highest, x); });
    return Team::reduce(highest, [](float a, float b) { return fmaxf(a, b); });
  }

 private:
  static constexpr unsigned held = 8;

  __device__ static unsigned column(unsigned k) { return Team::lane() + (k * Team::size); }

  const T* row_;
  unsigned length_;
  std::array<float, held> values_{};
};

}  // namespace troupe::cuda
