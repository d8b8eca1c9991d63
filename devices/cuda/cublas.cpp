#include "devices/cuda/cublas.hpp"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "messages/fail.hpp"

namespace troupe::cuda {
namespace {

CublasLt load() {
  const std::string file = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail(Code::failed_precondition, "cannot load {}; add its folder to LD_LIBRARY_PATH", file);
  }
  const auto bind = [&]<class Function>(Function& entry, const char* name) {
    entry = reinterpret_cast<Function>(dlsym(library, name));
    if (entry == nullptr) fail(Code::failed_precondition, "{} lacks {}", file, name);
  };
  CublasLt api{};
  bind(api.create, "cublasLtCreate");
  bind(api.create_product, "cublasLtMatmulDescCreate");
  bind(api.destroy_product, "cublasLtMatmulDescDestroy");
  bind(api.set_product_attribute, "cublasLtMatmulDescSetAttribute");
  bind(api.create_layout, "cublasLtMatrixLayoutCreate");
  bind(api.destroy_layout, "cublasLtMatrixLayoutDestroy");
  bind(api.create_preference, "cublasLtMatmulPreferenceCreate");
  bind(api.destroy_preference, "cublasLtMatmulPreferenceDestroy");
  bind(api.set_preference, "cublasLtMatmulPreferenceSetAttribute");
  bind(api.choose_algorithm, "cublasLtMatmulAlgoGetHeuristic");
  bind(api.multiply, "cublasLtMatmul");
  return api;
}

}  // namespace

const CublasLt& CublasLt::get() {
  static const CublasLt api = load();
  return api;
}

cublasLtHandle_t CublasLt::handle(int card) {
  static std::mutex mutex;
  static std::map<int, cublasLtHandle_t> handles;
  const std::scoped_lock lock(mutex);
  cublasLtHandle_t& handle = handles[card];
  if (handle == nullptr) check(get().create(&handle), "start");
  return handle;
}

void check(cublasStatus_t result, const char* action) {
  if (result == CUBLAS_STATUS_SUCCESS) return;
  fail(result == CUBLAS_STATUS_ALLOC_FAILED ? Code::resource_exhausted : Code::internal,
       "cuBLASLt could not {}: status {}", action, static_cast<int>(result));
}

}  // namespace troupe::cuda
