// Functions, and the libraries of them that graphs have.
#ifndef TENSORFLOW_C_TF_FUNCTION_H_
#define TENSORFLOW_C_TF_FUNCTION_H_

#include "tensorflow/c/tf_graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The caller owns every function that it is given. Graphs and contexts keep copies.
typedef struct TF_Function TF_Function;

/// Takes a serialised FunctionDef. Returns null if it fails.
TF_CAPI_EXPORT TF_Function* TF_FunctionImportFunctionDef(const void* proto, size_t length,
                                                         TF_Status* status);
/// Fills the empty `function_def`.
TF_CAPI_EXPORT void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* function_def,
                                             TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteFunction(TF_Function* function);
/// It lives as long as the function.
TF_CAPI_EXPORT const char* TF_FunctionName(TF_Function* function);
/// Takes a serialised AttrValue, which replaces any other of that name.
TF_CAPI_EXPORT void TF_FunctionSetAttrValueProto(TF_Function* function, const char* name,
                                                 const void* proto, size_t length,
                                                 TF_Status* status);
/// Fills the empty `value` with an AttrValue.
TF_CAPI_EXPORT void TF_FunctionGetAttrValueProto(TF_Function* function, const char* name,
                                                 TF_Buffer* value, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
