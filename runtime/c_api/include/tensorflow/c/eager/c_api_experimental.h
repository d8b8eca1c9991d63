// Executors, cancellation, clusters, and the less common calls on contexts, ops and handles.
#ifndef TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Makes `op` what TFE_NewOp and TFE_OpSetDevice would.
TF_CAPI_EXPORT void TFE_OpReset(TFE_Op* op, const char* name, const char* device,
                                TF_Status* status);
/// Takes a serialised AttrValue.
TF_CAPI_EXPORT void TFE_OpSetAttrValueProto(const TFE_Op* op, const char* name, const void* proto,
                                            size_t length, TF_Status* status);

/// The caller owns the tensor, whose numbers are uninitialised.
TF_CAPI_EXPORT TF_Tensor* TFE_AllocateHostTensor(TFE_Context* context, TF_DataType dtype,
                                                 const int64_t* dims, int rank, TF_Status* status);
/// Like TFE_NewTensorHandle, on the context's first CPU.
TF_CAPI_EXPORT TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context* context,
                                                               TF_Tensor* tensor,
                                                               TF_Status* status);
/// "CPU" or "GPU", and the device's index.
TF_CAPI_EXPORT const char* TFE_TensorHandleDeviceType(TFE_TensorHandle* handle, TF_Status* status);
TF_CAPI_EXPORT int TFE_TensorHandleDeviceID(TFE_TensorHandle* handle, TF_Status* status);
/// Reports the failure of the handle's op, without waiting for it.
TF_CAPI_EXPORT void TFE_TensorHandleGetStatus(TFE_TensorHandle* handle, TF_Status* status);

/// Lets an op that names an absent device run on another one of the same task.
TF_CAPI_EXPORT void TFE_ContextSetSoftDevicePlacement(TFE_Context* context, unsigned char enable,
                                                      TF_Status* status);
/// Serialises the FunctionDef into an empty buffer.
TF_CAPI_EXPORT void TFE_ContextGetFunctionDef(TFE_Context* context, const char* name,
                                              TF_Buffer* buffer, TF_Status* status);
/// The caller owns the copy.
TF_CAPI_EXPORT TF_Function* TFE_ContextGetFunction(TFE_Context* context, const char* name,
                                                   TF_Status* status);

/// A sync executor runs an op within TFE_Execute. An async one queues it, and runs its ops in
/// order.
typedef struct TFE_Executor TFE_Executor;

/// The last two arguments are ignored: ops for a node are always streamed, and TFE_Execute waits
/// while 4,096 ops are queued.
TF_CAPI_EXPORT TFE_Executor* TFE_NewExecutor(bool is_async, bool enable_streaming_enqueue,
                                             int in_flight_nodes_limit);
/// The executor lasts while a thread uses it, and its ops go on.
TF_CAPI_EXPORT void TFE_DeleteExecutor(TFE_Executor* executor);
TF_CAPI_EXPORT bool TFE_ExecutorIsAsync(TFE_Executor* executor);
/// Reports the first failure. From then on, the executor refuses ops until that has been cleared.
TF_CAPI_EXPORT void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor* executor, TF_Status* status);
/// Waits for the pending ops, and forgets their failures.
TF_CAPI_EXPORT void TFE_ExecutorClearError(TFE_Executor* executor);
TF_CAPI_EXPORT void TFE_ContextSetExecutorForThread(TFE_Context* context, TFE_Executor* executor);
/// The caller deletes the result, which refers to the same executor.
TF_CAPI_EXPORT TFE_Executor* TFE_ContextGetExecutorForThread(TFE_Context* context);
/// Waits for all executors of the context, reports the first failure, and clears them all.
TF_CAPI_EXPORT void TFE_ContextAsyncWait(TFE_Context* context, TF_Status* status);

/// Any thread may use it.
typedef struct TFE_CancellationManager TFE_CancellationManager;
typedef int64_t TFE_CancellationToken;
typedef struct TFE_CancelCallback {
  void (*callback)(void* context);
  void* context;
} TFE_CancelCallback;

TF_CAPI_EXPORT TFE_CancellationManager* TFE_NewCancellationManager(void);
/// Runs the callbacks that are still registered.
TF_CAPI_EXPORT void TFE_DeleteCancellationManager(TFE_CancellationManager* manager);
/// Ends the manager's ops with TF_CANCELLED, and runs its callbacks.
TF_CAPI_EXPORT void TFE_CancellationManagerStartCancel(TFE_CancellationManager* manager);
/// A manager is cancelling while its callbacks run, and cancelled afterwards.
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager* manager);
TF_CAPI_EXPORT bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager* manager);
TF_CAPI_EXPORT TFE_CancellationToken
TFE_CancellationManagerGetToken(TFE_CancellationManager* manager);
/// These three return false, and do nothing, once cancelling has started.
TF_CAPI_EXPORT bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager* manager,
                                                            TFE_CancellationToken token,
                                                            const TFE_CancelCallback* callback,
                                                            const char* name);
TF_CAPI_EXPORT bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager* manager,
                                                                 TFE_CancellationToken token);
/// It also waits for the callbacks that another thread is running.
TF_CAPI_EXPORT bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager* manager,
                                                              TFE_CancellationToken token);
/// The manager may be null, and may be deleted before the op.
TF_CAPI_EXPORT void TFE_OpSetCancellationManager(TFE_Op* op, TFE_CancellationManager* manager,
                                                 TF_Status* status);

/// Like TFE_ContextSetServerDef, which waits 10 s for nodes that are starting. A node serves many
/// contexts, so `clear_existing_contexts` is ignored.
TF_CAPI_EXPORT void TFE_ContextSetServerDefWithTimeout(TFE_Context* context, int keep_alive_seconds,
                                                       const void* proto, size_t length,
                                                       int64_t timeout_in_ms, TF_Status* status,
                                                       bool clear_existing_contexts);
/// Changes the cluster. A task that is alive at the same address keeps its tensors.
TF_CAPI_EXPORT void TFE_ContextUpdateServerDef(TFE_Context* context, int keep_alive_seconds,
                                               const void* proto, size_t length, TF_Status* status);
TF_CAPI_EXPORT void TFE_ContextUpdateServerDefWithTimeout(TFE_Context* context,
                                                          int keep_alive_seconds, const void* proto,
                                                          size_t length, int64_t timeout_in_ms,
                                                          TF_Status* status);
/// Whether a task such as "/job:worker/replica:0/task:1" is connected, going by its heartbeats.
TF_CAPI_EXPORT bool TFE_ContextCheckAlive(TFE_Context* context, const char* task,
                                          TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif
