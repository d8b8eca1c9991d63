// These exist so that programs link. Each that has a status sets it to TF_UNIMPLEMENTED and its
// outputs to null, and the others do nothing.
#ifndef TENSORFLOW_C_TF_UNIMPLEMENTED_H_
#define TENSORFLOW_C_TF_UNIMPLEMENTED_H_

#include "tensorflow/c/tf_session.h"

#ifdef __cplusplus
extern "C" {
#endif

TF_CAPI_EXPORT void TF_AddGradients(TF_Graph* graph, TF_Output* y, int y_count, TF_Output* x,
                                    int x_count, TF_Output* dx, TF_Status* status, TF_Output* dy);
TF_CAPI_EXPORT void TF_AddGradientsWithPrefix(TF_Graph* graph, const char* prefix, TF_Output* y,
                                              int y_count, TF_Output* x, int x_count, TF_Output* dx,
                                              TF_Status* status, TF_Output* dy);

/// A While op with functions takes the place of these loops.
typedef struct TF_WhileParams {
  const int ninputs;
  TF_Graph* const cond_graph;
  const TF_Output* const cond_inputs;
  TF_Output cond_output;
  TF_Graph* const body_graph;
  const TF_Output* const body_inputs;
  TF_Output* const body_outputs;
  const char* name;
} TF_WhileParams;

TF_CAPI_EXPORT TF_WhileParams TF_NewWhile(TF_Graph* graph, TF_Output* inputs, int input_count,
                                          TF_Status* status);
TF_CAPI_EXPORT void TF_FinishWhile(const TF_WhileParams* loop, TF_Status* status,
                                   TF_Output* outputs);
TF_CAPI_EXPORT void TF_AbortWhile(const TF_WhileParams* loop);

TF_CAPI_EXPORT void TF_SessionPRunSetup(TF_Session* session, const TF_Output* feeds, int feed_count,
                                        const TF_Output* fetches, int fetch_count,
                                        const TF_Operation* const* targets, int target_count,
                                        const char** handle, TF_Status* status);
TF_CAPI_EXPORT void TF_SessionPRun(TF_Session* session, const char* handle, const TF_Output* feeds,
                                   TF_Tensor* const* feed_values, int feed_count,
                                   const TF_Output* fetches, TF_Tensor** fetched_values,
                                   int fetch_count, const TF_Operation* const* targets,
                                   int target_count, TF_Status* status);
TF_CAPI_EXPORT void TF_DeletePRunHandle(const char* handle);

/// A library of ops is written against TensorFlow's C++ classes, so none can be loaded.
typedef struct TF_Library TF_Library;

TF_CAPI_EXPORT TF_Library* TF_LoadLibrary(const char* path, TF_Status* status);
/// Returns an empty buffer.
TF_CAPI_EXPORT TF_Buffer TF_GetOpList(TF_Library* library);
TF_CAPI_EXPORT void TF_DeleteLibraryHandle(TF_Library* library);

#ifdef __cplusplus
}
#endif

#endif
