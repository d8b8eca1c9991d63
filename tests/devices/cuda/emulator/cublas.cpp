// The part of cuBLASLt that Troupe calls: batches of column-major matmuls, with epilogues.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "tests/devices/cuda/emulator/elements.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"

namespace {

using namespace troupe::emulator;

constexpr cublasStatus_t success = CUBLAS_STATUS_SUCCESS;
constexpr cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr cublasStatus_t unsupported = CUBLAS_STATUS_NOT_SUPPORTED;
constexpr std::size_t workspace_bytes = 1024;

struct Layout {
  Element type;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;
  std::int32_t batch = 1;
  std::int64_t batch_stride = 0;

  bool operator==(const Layout&) const = default;

  std::int64_t position(int matrix, std::int64_t i, std::int64_t j) const {
    return (matrix * batch_stride) + i + (j * pitch);
  }

  /// The matrix's elements, column by column, or row by row if `by_rows`.
  std::vector<float> read(const void* data, int matrix, bool by_rows, bool rounds) const {
    std::vector<float> values(rows * columns);
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t i = 0; i < rows; ++i) {
        const float value = load(type, data, position(matrix, i, j));
        values[by_rows ? (i * columns) + j : (j * rows) + i] = rounds ? to_tf32(value) : value;
      }
    }
    return values;
  }

  bool is_aligned_at(const void* data, std::int64_t alignment) const {
    return is_aligned(data, alignment) && pitch * size_of(type) % alignment == 0 &&
           batch_stride * size_of(type) % alignment == 0;
  }
};

struct MatMul {
  bool tf32 = false;
  std::int32_t operation_a = CUBLAS_OP_N;
  std::int32_t operation_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }
  std::int64_t depth(const Layout& a) const {
    return operation_a == CUBLAS_OP_T ? a.rows : a.columns;
  }
};

struct Preference {
  std::uint64_t workspace = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};
};

template <class T, class Opaque>
T& as(Opaque* handle) {
  return *reinterpret_cast<T*>(handle);
}

template <class T, class Opaque>
cublasStatus_t create(Opaque** handle, const T& value) {
  *handle = reinterpret_cast<Opaque*>(new T(value));
  return success;
}

template <class T, class Opaque>
cublasStatus_t destroy(Opaque* handle) {
  delete &as<T>(handle);
  return success;
}

template <class T>
cublasStatus_t assign(T& field, const void* value, std::size_t size) {
  if (size != sizeof field) return invalid;
  std::memcpy(static_cast<void*>(&field), value, size);
  return success;
}

cublasStatus_t validate(const MatMul& product, const Layout& a, const Layout& b, const Layout& c,
                        const Layout& d) {
  const bool turns_b = product.operation_b == CUBLAS_OP_T;
  if ((product.operation_a == CUBLAS_OP_T ? a.columns : a.rows) != d.rows ||
      (turns_b ? b.rows : b.columns) != d.columns ||
      (turns_b ? b.columns : b.rows) != product.depth(a) || c != d || a.batch != d.batch ||
      b.batch != d.batch || (d.batch > 1 && d.batch_stride == 0)) {
    return invalid;
  }
  const bool is_supported = a.type == d.type && b.type == d.type && d.batch <= 65535 &&
                            (!product.tf32 || d.type == Element::float32) &&
                            product.epilogue <= CUBLASLT_EPILOGUE_RELU_BIAS;
  return is_supported ? success : unsupported;
}

struct Call {
  MatMul product;
  Layout a, b, d;
  const void *a_data, *b_data, *c_data;
  void* d_data;
  float alpha, beta;

  void finish(int matrix, std::int64_t i, std::int64_t j, double sum) const {
    const std::int64_t position = d.position(matrix, i, j);
    sum *= alpha;
    if (beta != 0) sum += beta * load(d.type, c_data, position);
    if (product.has(CUBLASLT_EPILOGUE_BIAS)) sum += load(d.type, product.bias, i);
    store(d.type, d_data, position, product.has(CUBLASLT_EPILOGUE_RELU) ? std::max(0.0, sum) : sum);
  }

  void operator()() const {
    const std::int64_t depth = product.depth(a);
    for (int matrix = 0; matrix < d.batch; ++matrix) {
      const auto left = a.read(a_data, matrix, product.operation_a == CUBLAS_OP_T, product.tf32);
      const auto right = b.read(b_data, matrix, product.operation_b == CUBLAS_OP_T, product.tf32);
      for (std::int64_t j = 0; j < d.columns; ++j) {
        std::vector<double> sums(d.rows);
        for (std::int64_t k = 0; k < depth; ++k) {
          const double factor = right[(j * depth) + k];
          for (std::int64_t i = 0; i < d.rows; ++i) sums[i] += left[(k * d.rows) + i] * factor;
        }
        for (std::int64_t i = 0; i < d.rows; ++i) finish(matrix, i, j, sums[i]);
      }
    }
  }
};

}  // namespace

// clang-format off
cublasStatus_t cublasLtCreate(cublasLtHandle_t*) { return success; }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return destroy<MatMul>(product); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<Layout>(layout); }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* pref) { return create(pref, Preference()); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) { return destroy<Preference>(pref); }
// clang-format on

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (scale != CUDA_R_32F || (!tf32 && compute != CUBLAS_COMPUTE_32F)) return unsupported;
  return create(product, MatMul{tf32});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  constexpr std::array types{CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF};
  const Layout value{static_cast<Element>(std::ranges::find(types, type) - types.begin()),
                     static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), ld};
  if (value.type > Element::bfloat16) return unsupported;
  return ld < value.rows || rows == 0 || cols == 0 ? invalid : create(layout, value);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void* buf, size_t size) {
  auto& fields = as<Layout>(layout);
  switch (attr) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign(fields.batch, buf, size);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return assign(fields.batch_stride, buf, size);
    default: return unsupported;
  }
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attr, const void* buf,
                                              size_t size) {
  auto& fields = as<MatMul>(product);
  switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return assign(fields.operation_a, buf, size);
    case CUBLASLT_MATMUL_DESC_TRANSB: return assign(fields.operation_b, buf, size);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return assign(fields.epilogue, buf, size);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign(fields.bias, buf, size);
    default: return unsupported;
  }
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void* buf, size_t size) {
  auto& fields = as<Preference>(pref);
  if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(fields.workspace, buf, size);
  if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) {
    return assign(fields.reductions, buf, size);
  }
  const unsigned matrix = attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  return matrix < 4 ? assign(fields.alignments.at(matrix), buf, size) : unsupported;
}

// The algorithm relies on all the alignment that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t pref, int,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* count) {
  *results = {.workspaceSize = std::min(workspace_bytes, as<Preference>(pref).workspace)};
  std::ranges::copy(as<Preference>(pref).alignments, std::begin(results->algo.data));
  *count = 1;
  return validate(as<MatMul>(product), as<Layout>(a), as<Layout>(b), as<Layout>(c), as<Layout>(d));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a, const void* b_data,
                              cublasLtMatrixLayout_t b, const void* beta, const void* c_data,
                              cublasLtMatrixLayout_t c, void* d_data, cublasLtMatrixLayout_t d,
                              const cublasLtMatmulAlgo_t* algo, void* workspace, size_t room,
                              cudaStream_t stream) {
  const Call call{as<MatMul>(product),
                  as<Layout>(a),
                  as<Layout>(b),
                  as<Layout>(d),
                  a_data,
                  b_data,
                  c_data,
                  d_data,
                  *static_cast<const float*>(alpha),
                  *static_cast<const float*>(beta)};
  if (validate(call.product, call.a, call.b, as<Layout>(c), call.d) != success ||
      room < workspace_bytes || !is_aligned(workspace, 256) ||
      (call.product.has(CUBLASLT_EPILOGUE_BIAS) && !is_aligned(call.product.bias, 16))) {
    return invalid;
  }
  const auto promised = [&](int matrix) { return static_cast<std::int64_t>(algo->data[matrix]); };
  if (!call.a.is_aligned_at(a_data, promised(0)) || !call.b.is_aligned_at(b_data, promised(1)) ||
      !call.d.is_aligned_at(c_data, promised(2)) || !call.d.is_aligned_at(d_data, promised(3))) {
    return unsupported;
  }
  enqueue(stream, [call, workspace] {
    std::memset(workspace, 0xff, workspace_bytes);
    call();
  });
  return success;
}
