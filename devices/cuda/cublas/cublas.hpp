#pragma once

#include <cublasLt.h>

namespace troupe::cuda {

/// The entry points of cuBLASLt that Troupe uses. The library is half a gigabyte, so it is loaded
/// when a GPU first needs it, and a machine without one need not have it.
struct CublasLt {
  decltype(&cublasLtCreate) create;
  decltype(&cublasLtMatmulDescCreate) create_matmul;
  decltype(&cublasLtMatmulDescDestroy) destroy_matmul;
  decltype(&cublasLtMatmulDescSetAttribute) set_matmul_attribute;
  decltype(&cublasLtMatrixLayoutCreate) create_layout;
  decltype(&cublasLtMatrixLayoutDestroy) destroy_layout;
  decltype(&cublasLtMatrixLayoutSetAttribute) set_layout_attribute;
  decltype(&cublasLtMatmulPreferenceCreate) create_preference;
  decltype(&cublasLtMatmulPreferenceDestroy) destroy_preference;
  decltype(&cublasLtMatmulPreferenceSetAttribute) set_preference;
  decltype(&cublasLtMatmulAlgoGetHeuristic) choose_algorithm;
  decltype(&cublasLtMatmul) multiply;

  /// Throws FailedPrecondition if the library cannot be loaded.
  static const CublasLt& get();
  /// One for each GPU, for the life of the process. The GPU must be the current one.
  static cublasLtHandle_t handle(int gpu);
};

/// Throws, naming `action`, unless `result` is success.
void check(cublasStatus_t result, const char* action);

}  // namespace troupe::cuda
