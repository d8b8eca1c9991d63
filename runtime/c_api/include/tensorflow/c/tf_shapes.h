// What is known of a graph's tensors before it runs. An unknown rank or size is -1.
#ifndef TENSORFLOW_C_TF_SHAPES_H_
#define TENSORFLOW_C_TF_SHAPES_H_

#include "tensorflow/c/tf_graph.h"

#ifdef __cplusplus
extern "C" {
#endif

TF_CAPI_EXPORT int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status);
/// `num_dims` must be the tensor's rank, and `dims` must have room for that many sizes.
TF_CAPI_EXPORT void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims,
                                           int num_dims, TF_Status* status);
/// Adds to what is known of the tensor, and fails if it contradicts that. Only the operations that
/// are added afterwards learn from it.
TF_CAPI_EXPORT void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims,
                                           int num_dims, TF_Status* status);

/// Returns whether the tensor follows from constants and static shapes alone. If so, the caller
/// owns `*result`, which is null otherwise.
TF_CAPI_EXPORT unsigned char TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output,
                                                    TF_Tensor** result, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
