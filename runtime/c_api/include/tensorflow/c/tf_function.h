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

/// There are no options, so it is always null.
typedef struct TF_FunctionOptions TF_FunctionOptions;

/// Makes a function of `operations`, or, if their count is -1, of all that are not among `inputs`.
/// `output_names` and `description` may be null. With `append_hash`, the name ends in a hash of
/// the function's contents. Returns null if it fails.
TF_CAPI_EXPORT TF_Function* TF_GraphToFunction(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int operation_count,
    const TF_Operation* const* operations, int input_count, const TF_Output* inputs,
    int output_count, const TF_Output* outputs, const char* const* output_names,
    const TF_FunctionOptions* options, const char* description, TF_Status* status);
/// Likewise. Each call runs the `control_outputs`, whose names may be null.
TF_CAPI_EXPORT TF_Function* TF_GraphToFunctionWithControlOutputs(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int operation_count,
    const TF_Operation* const* operations, int input_count, const TF_Output* inputs,
    int output_count, const TF_Output* outputs, const char* const* output_names,
    int control_output_count, const TF_Operation* const* control_outputs,
    const char* const* control_output_names, const TF_FunctionOptions* options,
    const char* description, TF_Status* status);

/// Makes the function's name an op of this graph. `gradient` may be null. Adding the same function
/// again does nothing, and adding another of the same name fails.
TF_CAPI_EXPORT void TF_GraphCopyFunction(TF_Graph* graph, const TF_Function* function,
                                         const TF_Function* gradient, TF_Status* status);
TF_CAPI_EXPORT int TF_GraphNumFunctions(TF_Graph* graph);
/// Stores copies of at most `capacity` functions, and returns how many.
TF_CAPI_EXPORT int TF_GraphGetFunctions(TF_Graph* graph, TF_Function** functions, int capacity,
                                        TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
