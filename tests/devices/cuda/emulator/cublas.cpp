// The part of cuBLASLt that Troupe calls: column-major products of float32 matrices.

#include <cublasLt.h>

#include <cstdint>

#include "tests/devices/cuda/emulator/stream.hpp"

namespace {

constexpr cublasStatus_t success = CUBLAS_STATUS_SUCCESS;

// The opaque descriptors are arrays of words. These are the words that the emulator uses.
enum LayoutWord : std::uint8_t { rows_word, columns_word, stride_word };
enum ProductWord : std::uint8_t { transpose_a_word, transpose_b_word };

struct Matrix {
  Matrix(const void* data, cublasLtMatrixLayout_t layout, bool transposed)
      : values(static_cast<const float*>(data)),
        rows(layout->data[transposed ? columns_word : rows_word]),
        columns(layout->data[transposed ? rows_word : columns_word]),
        down(transposed ? layout->data[stride_word] : 1),
        across(transposed ? 1 : layout->data[stride_word]) {}

  std::uint64_t position(std::uint64_t i, std::uint64_t j) const {
    return (i * down) + (j * across);
  }
  float operator()(std::uint64_t i, std::uint64_t j) const { return values[position(i, j)]; }

  const float* values;
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t down;
  std::uint64_t across;
};

template <class Opaque>
cublasStatus_t create(Opaque** handle, Opaque value = {}) {
  *handle = new Opaque(value);
  return success;
}

template <class Opaque>
cublasStatus_t destroy(Opaque* handle) {
  delete handle;
  return success;
}

}  // namespace

// clang-format off
cublasStatus_t cublasLtCreate(cublasLtHandle_t*) { return success; }
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t, cudaDataType_t) { return create(product); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return destroy(product); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy(layout); }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* pref) { return create(pref); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) { return destroy(pref); }
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t, cublasLtMatmulPreferenceAttributes_t, const void*, size_t) { return success; }
// clang-format on

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  const auto stride = static_cast<std::uint64_t>(ld);
  if (type != CUDA_R_32F || stride < rows) return CUBLAS_STATUS_INVALID_VALUE;
  return create(layout, {{rows, cols, stride}});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attr, const void* buf,
                                              size_t size) {
  const bool is_a = attr == CUBLASLT_MATMUL_DESC_TRANSA;
  if (size != sizeof(std::int32_t) || (!is_a && attr != CUBLASLT_MATMUL_DESC_TRANSB)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  product->data[is_a ? transpose_a_word : transpose_b_word] =
      *static_cast<const std::int32_t*>(buf) == CUBLAS_OP_T ? 1 : 0;
  return success;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  *results = {.workspaceSize = 1024};
  *count = 1;
  return success;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a_layout,
                              const void* b_data, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void*, cublasLtMatrixLayout_t, void* d_data,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t*,
                              void* workspace, size_t, cudaStream_t) {
  const Matrix a(a_data, a_layout, product->data[transpose_a_word] != 0);
  const Matrix b(b_data, b_layout, product->data[transpose_b_word] != 0);
  const Matrix d(d_data, d_layout, false);
  if (a.rows != d.rows || a.columns != b.rows || b.columns != d.columns ||
      *static_cast<const float*>(alpha) != 1 || *static_cast<const float*>(beta) != 0 ||
      reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  troupe::emulator::enqueue([=] {
    for (std::uint64_t i = 0; i < d.rows; ++i) {
      for (std::uint64_t j = 0; j < d.columns; ++j) {
        float sum = 0;
        for (std::uint64_t k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
        static_cast<float*>(d_data)[d.position(i, j)] = sum;
      }
    }
  });
  return success;
}
