// The parts of TensorFlow's experimental C API that programs commonly call.
#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A ConfigProto, for TF_SetConfig. The caller owns the buffer.
TF_CAPI_EXPORT TF_Buffer* TF_CreateConfig(unsigned char enable_xla, unsigned char allow_gpu_growth,
                                          unsigned int cpu_count);
/// A RunOptions, for TF_SessionRun, which records no trace all the same. The caller owns the
/// buffer.
TF_CAPI_EXPORT TF_Buffer* TF_CreateRunOptions(unsigned char enable_full_trace);

/// Does nothing, because Troupe's own compiler always runs.
TF_CAPI_EXPORT void TF_EnableXLACompilation(TF_SessionOptions* options, unsigned char enable);
/// Does nothing, because the library needs no set-up and has no flags.
TF_CAPI_EXPORT void TF_InitMain(const char* usage, int* argc, char*** argv);

/// Whether the op has side effects, or depends on more than its inputs.
TF_CAPI_EXPORT int TF_OpIsStateful(const char* op, TF_Status* status);

/// Returns null, with TF_UNIMPLEMENTED.
TF_CAPI_EXPORT TF_Library* TF_LoadPluggableDeviceLibrary(const char* path, TF_Status* status);
TF_CAPI_EXPORT void TF_DeletePluggableDeviceLibraryHandle(TF_Library* library);

#ifdef __cplusplus
}
#endif

#endif
