#include "devices/cuda/cublas/strided_matmul.hpp"

#include <mutex>
#include <numeric>

#include "devices/core/env_flags.hpp"
#include "devices/cuda/cublas/cublas.hpp"
#include "devices/cuda/kernels/channelwise.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"

namespace troupe::cuda {
namespace {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

// What NVIDIA recommends for an H100.
constexpr std::uint64_t max_cublas_workspace_bytes = std::uint64_t{32} << 20;

cudaDataType_t data_type(DType dtype) {
  if (dtype == DType::float32) return CUDA_R_32F;
  return dtype == DType::float16 ? CUDA_R_16F : CUDA_R_16BF;
}

cublasLtEpilogue_t epilogue_code(const Epilogue& epilogue) {
  if (epilogue.activation == Epilogue::Activation::relu) {
    return epilogue.bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  }
  return epilogue.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

// cuBLAS is column-major, so C = A B is computed as its transpose, with the operands swapped.
class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const StridedMatMul& matmul, const Epilogue& epilogue, StreamPtr stream)
      : matmul_(matmul),
        epilogue_(epilogue),
        stream_(std::move(stream)),
        handle_(CublasLt::handle(stream_->gpu())),
        left_(layout(0, matmul.sizes.rows, matmul.sizes.depth, matmul.sizes.transpose_a)),
        right_(layout(1, matmul.sizes.depth, matmul.sizes.columns, matmul.sizes.transpose_b)),
        output_(layout(2, matmul.sizes.rows, matmul.sizes.columns, false)) {
    const bool rounds = allows_tf32() && matmul.dtype == DType::float32;
    cublasLtMatmulDesc_t description = nullptr;
    check(api_->create_matmul(
              &description, rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
          "describe a matmul");
    description_ = {description, api_->destroy_matmul};
    const auto operation = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
    describe<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, operation(matmul.sizes.transpose_b));
    describe<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, operation(matmul.sizes.transpose_a));
    describe<std::uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_code(epilogue));
  }

  /// Returns false if cuBLASLt has no algorithm for this matmul.
  bool choose_algorithm() {
    cublasLtMatmulPreference_t preference = nullptr;
    check(api_->create_preference(&preference), "state preferences");
    const Owned<cublasLtMatmulPreference_t> owned(preference, api_->destroy_preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t what, auto value) {
      check(api_->set_preference(preference, what, &value, sizeof value), "state preferences");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_cublas_workspace_bytes);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(1));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(0));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(2));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(2));
    if (is_half(matmul_.dtype)) {
      // Partial sums stay in float32.
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    int found = 0;
    const cublasStatus_t status =
        api_->choose_algorithm(handle_, description_.get(), right_.get(), left_.get(),
                               output_.get(), output_.get(), preference, 1, &choice_, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check(status, "choose an algorithm");
    needs_.scratch_bytes = Workspace{choice_.workspaceSize}.scratch_bytes();
    return found > 0;
  }

  void run(const KernelCall& call) const override {
    const std::scoped_lock lock(mutex_);
    if (epilogue_.bias) {
      describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.inputs[Epilogue::bias_input]);
    }
    const float alpha = 1;
    const float beta = epilogue_.residual ? 1 : 0;
    const std::size_t size = size_of(matmul_.dtype);
    for (const auto& [left, right, at] : matmul_.starts) {
      void* output = call.output<std::byte>() + (at * size);
      check(api_->multiply(handle_, description_.get(), &alpha,
                           call.input<std::byte>(matmul_.right) + (right * size), right_.get(),
                           call.input<std::byte>(matmul_.left) + (left * size), left_.get(), &beta,
                           epilogue_.residual ? call.inputs[epilogue_.residual_input()] : output,
                           output_.get(), output, output_.get(), &choice_.algo,
                           Workspace{choice_.workspaceSize}.within(call.scratch),
                           choice_.workspaceSize, stream_->handle()),
            "multiply");
    }
  }

 private:
  /// A row-major matrix, as the column-major matrix that is its transpose.
  Owned<cublasLtMatrixLayout_t> layout(int matrix, std::int64_t rows, std::int64_t columns,
                                       bool transposed) const {
    if (transposed) std::swap(rows, columns);
    cublasLtMatrixLayout_t result = nullptr;
    check(api_->create_layout(&result, data_type(matmul_.dtype), columns, rows,
                              matmul_.pitches.at(matrix)),
          "describe a matrix");
    Owned<cublasLtMatrixLayout_t> owned(result, api_->destroy_layout);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t what, auto value) {
      check(api_->set_layout_attribute(result, what, &value, sizeof value), "describe a batch");
    };
    if (matmul_.batch > 1) {
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(matmul_.batch));
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matmul_.batch_strides.at(matrix));
    }
    return owned;
  }

  template <class Value>
  void describe(cublasLtMatmulDescAttributes_t what, Value value) const {
    check(api_->set_matmul_attribute(description_.get(), what, static_cast<const void*>(&value),
                                     sizeof value),
          "describe a matmul");
  }

  /// The alignment that every row of every matrix has. cuBLASLt would otherwise assume 256 bytes.
  std::uint32_t alignment(int matrix) const {
    std::int64_t common = std::gcd(matmul_.pitches.at(matrix), matmul_.batch_strides.at(matrix));
    for (const auto& start : matmul_.starts) common = std::gcd(common, start.at(matrix));
    const auto size = static_cast<std::int64_t>(size_of(matmul_.dtype));
    return static_cast<std::uint32_t>(std::gcd(common * size, tensor_alignment));
  }

  const CublasLt* api_ = &CublasLt::get();
  StridedMatMul matmul_;
  Epilogue epilogue_;
  StreamPtr stream_;
  cublasLtHandle_t handle_;
  Owned<cublasLtMatrixLayout_t> left_;
  Owned<cublasLtMatrixLayout_t> right_;
  Owned<cublasLtMatrixLayout_t> output_;
  /// Guards the descriptor, which holds the address of the current call's bias.
  mutable std::mutex mutex_;
  Owned<cublasLtMatmulDesc_t> description_{nullptr, nullptr};
  cublasLtMatmulHeuristicResult_t choice_{};
};

KernelPtr try_matmul(const StridedMatMul& matmul, const Epilogue& epilogue,
                     const StreamPtr& stream) {
  if (epilogue.activation > Epilogue::Activation::relu) return nullptr;
  auto kernel = std::make_unique<MatMulKernel>(matmul, epilogue, stream);
  return kernel->choose_algorithm() ? std::move(kernel) : nullptr;
}

}  // namespace

StridedMatMul StridedMatMul::dense(DType dtype, const MatMulDims& sizes) {
  const auto [rows, depth, columns, transpose_a, transpose_b] = sizes;
  return {dtype, sizes, {transpose_a ? rows : depth, transpose_b ? depth : columns, columns}};
}

KernelPtr multiply(const StridedMatMul& matmul, const Epilogue& epilogue, const StreamPtr& stream) {
  if (KernelPtr fused = try_matmul(matmul, epilogue, stream)) return fused;
  KernelPtr plain = try_matmul(matmul, {}, stream);
  const MatMulDims& sizes = matmul.sizes;
  if (!plain) {
    fail(Code::unimplemented, "cuBLASLt cannot multiply [{},{}] by [{},{}] in {}", sizes.rows,
         sizes.depth, sizes.depth, sizes.columns, matmul.dtype);
  }
  return followed_by(std::move(plain), epilogue, {matmul.dtype, {sizes.rows, sizes.columns}},
                     stream);
}

}  // namespace troupe::cuda
