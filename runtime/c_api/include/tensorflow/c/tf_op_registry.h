// Which ops there are. Their descriptions are Troupe's, and have no documentation.
#ifndef TENSORFLOW_C_TF_OP_REGISTRY_H_
#define TENSORFLOW_C_TF_OP_REGISTRY_H_

#include "tensorflow/c/tf_graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Fills the empty `op_def` with the OpDef of an op, or of one of the graph's functions.
TF_CAPI_EXPORT void TF_GraphGetOpDef(TF_Graph* graph, const char* op, TF_Buffer* op_def,
                                     TF_Status* status);
/// An OpList, sorted by name. The caller owns this buffer, and those below.
TF_CAPI_EXPORT TF_Buffer* TF_GetAllOpList(void);

/// A KernelList, with one CPU kernel for each op.
TF_CAPI_EXPORT TF_Buffer* TF_GetAllRegisteredKernels(TF_Status* status);
/// The list is empty if there is no such op.
TF_CAPI_EXPORT TF_Buffer* TF_GetRegisteredKernelsForOp(const char* op, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
