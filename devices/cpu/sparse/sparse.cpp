#include <complex>

#include "devices/cpu/support/index_reader.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

/// A sparse [rows, inner] times a dense [inner, columns], either of which may be stored adjoint.
struct SparseMatMul {
  std::int64_t values;
  std::int64_t rows;
  std::int64_t inner;
  std::int64_t columns;
  bool adjoint_a;
  bool adjoint_b;
  DType index_dtype;
};

template <class T>
T conjugated(T x) {
  if constexpr (std::is_arithmetic_v<T>) {
    return x;
  } else {
    return std::conj(x);
  }
}

template <class T>
void multiply(const SparseMatMul& product, const KernelCall& call) {
  const std::int64_t columns = product.columns;
  const int row_axis = product.adjoint_a ? 1 : 0;
  const IndexReader indices(call.inputs[0], product.index_dtype);
  const T* b = call.input<T>(3);
  std::fill_n(call.output<T>(), product.rows * columns, T{});
  for (std::int64_t i = 0; i < product.values; ++i) {
    T* sums = call.output<T>() + (indices.below(product.rows, (2 * i) + row_axis) * columns);
    const std::int64_t k = indices.below(product.inner, (2 * i) + 1 - row_axis);
    const T a = product.adjoint_a ? conjugated(call.input<T>(1)[i]) : call.input<T>(1)[i];
    if (product.adjoint_b) {
      for (std::int64_t j = 0; j < columns; ++j)
        sums[j] += a * conjugated(b[(j * product.inner) + k]);
    } else {
#pragma omp simd
      for (std::int64_t j = 0; j < columns; ++j) sums[j] += a * b[(k * columns) + j];
    }
  }
}

auto multiplication_of(DType dtype) -> void (*)(const SparseMatMul&, const KernelCall&) {
  switch (dtype) {
    case DType::float32: return multiply<float>;
    case DType::float64: return multiply<double>;
    // Unsigned, so that it wraps around.
    case DType::int32: return multiply<std::uint32_t>;
    case DType::complex64: return multiply<std::complex<float>>;
    case DType::complex128: return multiply<std::complex<double>>;
    default: fail(Code::unimplemented, "{} is not supported here", dtype);
  }
}

KernelPtr sparse_dense_matmul(const Operation& op) {
  const bool adjoint_b = op.attribute<bool>("adjoint_b");
  const SparseMatMul product{.values = op.shape(1)[0],
                             .rows = op.output().shape[0],
                             .inner = op.shape(3)[adjoint_b ? 1 : 0],
                             .columns = op.output().shape[1],
                             .adjoint_a = op.attribute<bool>("adjoint_a"),
                             .adjoint_b = adjoint_b,
                             .index_dtype = op.dtype(0)};
  return make_kernel([product, run = multiplication_of(op.dtype(1))](const KernelCall& call) {
    run(product, call);
  });
}

}  // namespace

KernelTable sparse_kernels() {
  return {{"SparseTensorDenseMatMul", sparse_dense_matmul}};
}

}  // namespace troupe::cpu
