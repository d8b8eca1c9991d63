// Arrays in host memory.
#ifndef TENSORFLOW_C_TF_TENSOR_H_
#define TENSORFLOW_C_TF_TENSOR_H_

#include <stdbool.h>
#include <stdint.h>

#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Its elements are in row-major order. Those of TF_STRING are TF_TStrings: whoever fills a tensor
/// with them also frees them, so TF_DeleteTensor frees only the strings of results.
typedef struct TF_Tensor TF_Tensor;

/// Uses `data` in place, and calls `deallocator` once nothing needs it any more, on any thread.
/// Numbers that lack the default alignment are copied and released at once.
/// Returns null, after that call, if `length` is too short for the shape.
TF_CAPI_EXPORT TF_Tensor* TF_NewTensor(TF_DataType dtype, const int64_t* dims, int rank, void* data,
                                       size_t length,
                                       void (*deallocator)(void* data, size_t length, void* arg),
                                       void* arg);
/// A tensor for the caller to fill. Returns null if `length` is too short, or memory runs out.
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType dtype, const int64_t* dims, int rank,
                                            size_t length);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);

TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int axis);
TF_CAPI_EXPORT int64_t TF_TensorElementCount(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);

/// Makes `to` share the memory of `from`, under another dtype and shape of the same size.
TF_CAPI_EXPORT void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType dtype, TF_Tensor* to,
                                         const int64_t* dims, int rank, TF_Status* status);
/// Returns `tensor` if the library allocated its memory and nothing shares that, or else null.
TF_CAPI_EXPORT TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);

/// The alignment of what TF_AllocateTensor returns, and of what TF_NewTensor uses in place.
TF_CAPI_EXPORT size_t TF_TensorDefaultAlignment(void);
TF_CAPI_EXPORT bool TF_TensorIsAligned(const TF_Tensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
