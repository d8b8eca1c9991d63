#include "devices/cuda/cublas/cublas.hpp"

#include <map>
#include <mutex>

#include "devices/cuda/runtime/shared_library.hpp"

namespace troupe::cuda {
namespace {

CublasLt load_cublas() {
  const SharedLibrary library("cublasLt", CUBLAS_VER_MAJOR);
  CublasLt api{};
  library.bind(api.create, "cublasLtCreate");
  library.bind(api.create_matmul, "cublasLtMatmulDescCreate");
  library.bind(api.destroy_matmul, "cublasLtMatmulDescDestroy");
  library.bind(api.set_matmul_attribute, "cublasLtMatmulDescSetAttribute");
  library.bind(api.create_layout, "cublasLtMatrixLayoutCreate");
  library.bind(api.destroy_layout, "cublasLtMatrixLayoutDestroy");
  library.bind(api.set_layout_attribute, "cublasLtMatrixLayoutSetAttribute");
  library.bind(api.create_preference, "cublasLtMatmulPreferenceCreate");
  library.bind(api.destroy_preference, "cublasLtMatmulPreferenceDestroy");
  library.bind(api.set_preference, "cublasLtMatmulPreferenceSetAttribute");
  library.bind(api.choose_algorithm, "cublasLtMatmulAlgoGetHeuristic");
  library.bind(api.multiply, "cublasLtMatmul");
  return api;
}

}  // namespace

const CublasLt& CublasLt::get() {
  static const CublasLt api = load_cublas();
  return api;
}

cublasLtHandle_t CublasLt::handle(int gpu) {
  static std::mutex mutex;
  static std::map<int, cublasLtHandle_t> handles;
  const std::scoped_lock lock(mutex);
  cublasLtHandle_t& handle = handles[gpu];
  if (handle == nullptr) check(get().create(&handle), "start");
  return handle;
}

void check(cublasStatus_t result, const char* action) {
  if (result == CUBLAS_STATUS_SUCCESS) return;
  fail(result == CUBLAS_STATUS_ALLOC_FAILED ? Code::resource_exhausted : Code::internal,
       "cuBLASLt could not {}: status {}", action, static_cast<int>(result));
}

}  // namespace troupe::cuda
