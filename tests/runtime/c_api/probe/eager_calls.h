// What the files of the section "eager" share.
#ifndef TESTS_RUNTIME_C_API_PROBE_EAGER_CALLS_H_
#define TESTS_RUNTIME_C_API_PROBE_EAGER_CALLS_H_

#include "probe.h"
#include "tensorflow/c/eager/c_api.h"

// TensorFlow's eager/c_api_experimental.h does not compile as C, so these are declared here.
typedef struct TFE_Executor TFE_Executor;
typedef struct TFE_CancellationManager TFE_CancellationManager;
typedef struct TFE_CancelCallback {
  void (*callback)(void*);
  void* context;
} TFE_CancelCallback;

void TFE_OpReset(TFE_Op*, const char*, const char*, TF_Status*);
void TFE_OpSetAttrValueProto(const TFE_Op*, const char*, const void*, size_t, TF_Status*);
TF_Tensor* TFE_AllocateHostTensor(TFE_Context*, TF_DataType, const int64_t*, int, TF_Status*);
TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context*, TF_Tensor*, TF_Status*);
const char* TFE_TensorHandleDeviceType(TFE_TensorHandle*, TF_Status*);
int TFE_TensorHandleDeviceID(TFE_TensorHandle*, TF_Status*);
void TFE_TensorHandleGetStatus(TFE_TensorHandle*, TF_Status*);
void TFE_ContextSetSoftDevicePlacement(TFE_Context*, unsigned char, TF_Status*);
void TFE_ContextGetFunctionDef(TFE_Context*, const char*, TF_Buffer*, TF_Status*);
TF_Function* TFE_ContextGetFunction(TFE_Context*, const char*, TF_Status*);
TFE_Executor* TFE_NewExecutor(bool, bool, int);
void TFE_DeleteExecutor(TFE_Executor*);
bool TFE_ExecutorIsAsync(TFE_Executor*);
void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor*, TF_Status*);
void TFE_ExecutorClearError(TFE_Executor*);
void TFE_ContextSetExecutorForThread(TFE_Context*, TFE_Executor*);
TFE_Executor* TFE_ContextGetExecutorForThread(TFE_Context*);
void TFE_ContextAsyncWait(TFE_Context*, TF_Status*);
TFE_CancellationManager* TFE_NewCancellationManager(void);
void TFE_DeleteCancellationManager(TFE_CancellationManager*);
void TFE_CancellationManagerStartCancel(TFE_CancellationManager*);
bool TFE_CancellationManagerIsCancelling(TFE_CancellationManager*);
bool TFE_CancellationManagerIsCancelled(TFE_CancellationManager*);
int64_t TFE_CancellationManagerGetToken(TFE_CancellationManager*);
bool TFE_CancellationManagerRegisterCallback(TFE_CancellationManager*, int64_t,
                                             const TFE_CancelCallback*, const char*);
bool TFE_CancellationManagerDeregisterCallback(TFE_CancellationManager*, int64_t);
bool TFE_CancellationManagerTryDeregisterCallback(TFE_CancellationManager*, int64_t);
void TFE_OpSetCancellationManager(TFE_Op*, TFE_CancellationManager*, TF_Status*);
void TFE_ContextUpdateServerDef(TFE_Context*, int, const void*, size_t, TF_Status*);

typedef TFE_TensorHandle* Handle;

/// Expands to an array of handles and its length, as two arguments.
#define HANDLES(...) (Handle[]){__VA_ARGS__}, COUNT(((Handle[]){__VA_ARGS__}))
#define NO_HANDLES NULL, 0
#define FLOATS(dims, ...) handle_of(new_numbers(TF_FLOAT, dims, (float[]){__VA_ARGS__}))
#define INTS(dims, ...) handle_of(new_numbers(TF_INT32, dims, (int32_t[]){__VA_ARGS__}))
#define LONGS(dims, ...) handle_of(new_numbers(TF_INT64, dims, (int64_t[]){__VA_ARGS__}))
#define STRINGS(dims, ...) handle_of(new_strings(dims, (const char*[]){__VA_ARGS__}))

/// The context that `eager_op` uses.
extern TFE_Context* context;

/// Makes `context`, with two CPUs. `close_context` deletes it, and the handles that were kept.
void open_context(bool is_async, TFE_ContextDevicePlacementPolicy policy);
void close_context(void);
Handle keep_handle(Handle handle);
/// Deletes `tensor`, and keeps the handle.
Handle handle_of(TF_Tensor* tensor);

TFE_Op* eager_op(const char* name, Handle* inputs, int count);
/// A variable of floats, without a value. A null name makes it anonymous.
Handle new_variable(const char* name);
TFE_Op* reading_of(Handle variable);
void set_text(TFE_Op* op, const char* name, const char* text);
/// Executes and deletes `op`, which has to succeed. Returns its first output, if any, and keeps
/// that.
Handle output_of(TFE_Op* op);
/// Executes `op`, and prints its status and its outputs.
void print_execution(const char* label, TFE_Op* op);
/// Deletes `op` afterwards.
void print_op(const char* label, TFE_Op* op);
void print_handle(const char* label, Handle handle);

void eager_ops(void);
void eager_executors(void);
void eager_resources(void);
void eager_functions(void);

#endif
