#include "devices/ops/linear.hpp"

#include "devices/cuda/cublas.hpp"
#include "devices/cuda/kernels.hpp"

namespace troupe::cuda {
namespace {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

constexpr std::uint64_t max_workspace_bytes = std::uint64_t{4} << 20;
constexpr std::size_t workspace_alignment = 256;

/// A row-major matrix, as the column-major matrix that is its transpose.
Owned<cublasLtMatrixLayout_t> layout_of(const Shape& shape) {
  cublasLtMatrixLayout_t layout = nullptr;
  check(CublasLt::get().create_layout(&layout, CUDA_R_32F, shape[1], shape[0], shape[1]),
        "describe a matrix");
  return {layout, CublasLt::get().destroy_layout};
}

// cuBLAS is column-major, so C = A B is computed as its transpose, with the operands swapped.
class MatMul final : public Kernel {
 public:
  MatMul(const Operation& op, StreamPtr stream)
      : stream_(std::move(stream)),
        handle_(CublasLt::handle(stream_->card())),
        a_(layout_of(op.shape(0))),
        b_(layout_of(op.shape(1))),
        c_(layout_of(op.output().shape)) {
    describe(MatrixProduct::of(op));
    choose_algorithm();
    needs_.scratch_bytes = choice_.workspaceSize + workspace_alignment;
  }

  void run(const KernelCall& call) const override {
    const float one = 1;
    const float zero = 0;
    void* workspace = call.scratch;
    std::size_t room = needs_.scratch_bytes;
    std::align(workspace_alignment, choice_.workspaceSize, workspace, room);
    check(CublasLt::get().multiply(handle_, product_.get(), &one, call.inputs[1], b_.get(),
                                   call.inputs[0], a_.get(), &zero, call.outputs[0], c_.get(),
                                   call.outputs[0], c_.get(), &choice_.algo, workspace,
                                   choice_.workspaceSize, stream_->handle()),
          "multiply");
  }

 private:
  void describe(const MatrixProduct& geometry) {
    const CublasLt& api = CublasLt::get();
    cublasLtMatmulDesc_t product = nullptr;
    // Full float32: this compute type never rounds to TF32.
    check(api.create_product(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F), "describe a product");
    product_ = {product, api.destroy_product};
    for (const auto& [operand, transposed] :
         {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, geometry.transpose_b),
          std::pair(CUBLASLT_MATMUL_DESC_TRANSB, geometry.transpose_a)}) {
      const std::int32_t operation = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
      check(api.set_product_attribute(product, operand, &operation, sizeof operation),
            "describe a product");
    }
  }

  void choose_algorithm() {
    const CublasLt& api = CublasLt::get();
    cublasLtMatmulPreference_t preference = nullptr;
    check(api.create_preference(&preference), "state preferences");
    const Owned<cublasLtMatmulPreference_t> owned(preference, api.destroy_preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t what, auto value) {
      check(api.set_preference(preference, what, &value, sizeof value), "state preferences");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_workspace_bytes);
    // It would assume 256 bytes, which places in an arena do not have.
    for (const auto matrix :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(matrix, std::uint32_t{Buffer::alignment});
    }
    int found = 0;
    check(api.choose_algorithm(handle_, product_.get(), b_.get(), a_.get(), c_.get(), c_.get(),
                               preference, 1, &choice_, &found),
          "choose an algorithm");
    if (found == 0) check(CUBLAS_STATUS_NOT_SUPPORTED, "find an algorithm");
  }

  StreamPtr stream_;
  cublasLtHandle_t handle_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> c_;
  Owned<cublasLtMatmulDesc_t> product_{nullptr, nullptr};
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

KernelPtr matmul(const Operation& op, const StreamPtr& stream) {
  return std::make_unique<MatMul>(op, stream);
}

}  // namespace troupe::cuda
