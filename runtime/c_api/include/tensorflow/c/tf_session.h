// Sessions, which run parts of a graph and keep its variables and tables.
#ifndef TENSORFLOW_C_TF_SESSION_H_
#define TENSORFLOW_C_TF_SESSION_H_

#include "tensorflow/c/tf_graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_SessionOptions TF_SessionOptions;

TF_CAPI_EXPORT TF_SessionOptions* TF_NewSessionOptions(void);
TF_CAPI_EXPORT void TF_DeleteSessionOptions(TF_SessionOptions* options);
/// Sessions run in this process, so any target but the empty one makes TF_NewSession fail.
TF_CAPI_EXPORT void TF_SetTarget(TF_SessionOptions* options, const char* target);
/// Takes a serialised ConfigProto.
TF_CAPI_EXPORT void TF_SetConfig(TF_SessionOptions* options, const void* proto, size_t length,
                                 TF_Status* status);

/// Any number of threads may run a session at once.
typedef struct TF_Session TF_Session;

/// The graph may go on growing. Returns null if it fails.
TF_CAPI_EXPORT TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options,
                                         TF_Status* status);
/// Fills the empty `graph` from the meta graph with exactly these tags, restores the variables and
/// runs the init op. `run_options` and `meta_graph`, which receives the MetaGraphDef, may be null.
TF_CAPI_EXPORT TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options,
                                                        const TF_Buffer* run_options,
                                                        const char* folder, const char* const* tags,
                                                        int tag_count, TF_Graph* graph,
                                                        TF_Buffer* meta_graph, TF_Status* status);
/// Cancels the runs in progress, and refuses later ones.
TF_CAPI_EXPORT void TF_CloseSession(TF_Session* session, TF_Status* status);
/// Closes it too. In a child of `fork`, the parent's sessions are only abandoned.
TF_CAPI_EXPORT void TF_DeleteSession(TF_Session* session, TF_Status* status);

/// Computes `fetches` and runs `targets`, with `feed_values` in the place of `feeds`. The caller
/// keeps the feeds' tensors and owns the fetched ones, which are null after a failure. A run that
/// fails changes no variable. `run_options` is a serialised RunOptions, or null. `run_metadata` is
/// null or an empty buffer, which receives a RunMetadata of no bytes.
TF_CAPI_EXPORT void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options,
                                  const TF_Output* feeds, TF_Tensor* const* feed_values,
                                  int feed_count, const TF_Output* fetches,
                                  TF_Tensor** fetched_values, int fetch_count,
                                  const TF_Operation* const* targets, int target_count,
                                  TF_Buffer* run_metadata, TF_Status* status);

typedef struct TF_DeviceList TF_DeviceList;

TF_CAPI_EXPORT TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteDeviceList(TF_DeviceList* list);
TF_CAPI_EXPORT int TF_DeviceListCount(const TF_DeviceList* list);
/// The full name. Like the type, it lives as long as the list.
TF_CAPI_EXPORT const char* TF_DeviceListName(const TF_DeviceList* list, int index,
                                             TF_Status* status);
TF_CAPI_EXPORT const char* TF_DeviceListType(const TF_DeviceList* list, int index,
                                             TF_Status* status);
/// For a CPU of this process, the memory that the process may use. For other devices it is 0.
TF_CAPI_EXPORT int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index,
                                                TF_Status* status);
TF_CAPI_EXPORT uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index,
                                                 TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
