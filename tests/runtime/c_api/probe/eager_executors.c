// Async execution, the settings of threads, and cancellation.
#include <pthread.h>

#include "eager_calls.h"

/// Its kernel fails, which no check before that can foresee.
static TFE_Op* failing_op(void) {
  return eager_op("GatherV2", HANDLES(FLOATS(DIMS(1), 1), INTS(DIMS(1), 5), INTS(SCALAR, 0)));
}

static void async_context(void) {
  open_context(true, TFE_DEVICE_PLACEMENT_SILENT);
  Handle x = output_of(eager_op("Fill", HANDLES(INTS(DIMS(2), 200, 200), FLOATS(SCALAR, 0.005F))));
  for (int i = 0; i < 4; ++i) x = output_of(eager_op("MatMul", HANDLES(x, x)));
  TFE_Op* op = eager_op("Cast", HANDLES(x));
  TFE_OpSetAttrType(op, "DstT", TF_DOUBLE);
  x = output_of(op);
  printf("pending: dtype %d,", (int)TFE_TensorHandleDataType(x));
  printf(" %d rows\n", (int)TFE_TensorHandleDim(x, 0, status));
  TFE_TensorHandleGetStatus(x, status);
  print_code("its status");
  print_op("a chain", eager_op("Max", HANDLES(x, INTS(DIMS(2), 0, 1))));
  print_op("async, two dtypes", eager_op("AddV2", HANDLES(x, INTS(SCALAR, 1))));
  print_op("async, too few inputs", eager_op("AddV2", HANDLES(x)));
  print_op("async, a missing attribute", eager_op("Cast", HANDLES(x)));
  TFE_ContextAsyncWait(context, status);
  print_code("wait");

  Handle failed = output_of(failing_op());
  print_handle("a failed handle", failed);
  printf("%d ", TFE_TensorHandleNumDims(failed, status));
  print_code("its rank");
  printf("its device: %s\n", TFE_TensorHandleDeviceName(failed, status));
  TFE_ContextAsyncWait(context, status);
  print_code("wait after a failure");
  TFE_ContextAsyncWait(context, status);
  print_code("wait again");
  print_op("afterwards", eager_op("Neg", HANDLES(FLOATS(SCALAR, 1))));
  close_context();
}

static void* print_settings(void* label) {
  TFE_Executor* executor = TFE_ContextGetExecutorForThread(context);
  printf("%s: async %d, policy %d\n", (const char*)label, TFE_ExecutorIsAsync(executor),
         (int)TFE_ContextGetDevicePlacementPolicy(context));
  TFE_DeleteExecutor(executor);
  return NULL;
}

static void executor_of_a_thread(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32);
  TFE_Executor* original = TFE_ContextGetExecutorForThread(context);
  TFE_Executor* executor = TFE_NewExecutor(true, true, 0);
  TFE_ExecutorWaitForAllPendingNodes(executor, status);
  print_code("an unused executor");
  TFE_ContextSetExecutorForThread(context, executor);
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
  print_settings("this thread");
  pthread_t thread = 0;
  pthread_create(&thread, NULL, print_settings, "another thread");
  pthread_join(thread, NULL);

  output_of(failing_op());
  for (int i = 0; i < 2; ++i) {
    TFE_ExecutorWaitForAllPendingNodes(executor, status);
    print_code("a failure stays");
  }
  print_op("on a failed executor", eager_op("Neg", HANDLES(FLOATS(SCALAR, 1))));
  TFE_ExecutorClearError(executor);
  TFE_ExecutorWaitForAllPendingNodes(executor, status);
  print_code("cleared");
  Handle x = output_of(eager_op("Neg", HANDLES(FLOATS(SCALAR, 1))));

  TFE_ContextSetExecutorForThread(context, original);
  print_settings("restored");
  print_op("from another executor", eager_op("Neg", HANDLES(x)));
  print_op("sync failure", failing_op());
  TFE_ExecutorWaitForAllPendingNodes(original, status);
  print_code("a sync executor keeps none");
  TFE_DeleteExecutor(executor);
  close_context();
  TFE_DeleteExecutor(original);
}

static void print_state(void* manager) {
  printf("cancelling %d, cancelled %d\n", TFE_CancellationManagerIsCancelling(manager),
         TFE_CancellationManagerIsCancelled(manager));
}

static void cancellation(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
  TFE_CancellationManager* manager = TFE_NewCancellationManager();
  const TFE_CancelCallback callback = {print_state, manager};
  print_state(manager);
  int64_t tokens[4];
  for (int i = 0; i < 4; ++i) tokens[i] = TFE_CancellationManagerGetToken(manager);
  for (int i = 0; i < 3; ++i) {
    printf("%d ", TFE_CancellationManagerRegisterCallback(manager, tokens[i], &callback, "probe"));
  }
  printf("%d ", TFE_CancellationManagerDeregisterCallback(manager, tokens[0]));
  printf("%d\n", TFE_CancellationManagerTryDeregisterCallback(manager, tokens[1]));
  for (int i = 0; i < 2; ++i) {
    TFE_Op* op = eager_op("Neg", HANDLES(FLOATS(SCALAR, 1)));
    TFE_OpSetCancellationManager(op, manager, status);
    print_op("with a manager", op);
    TFE_CancellationManagerStartCancel(manager);
  }
  print_state(manager);
  printf("%d ", TFE_CancellationManagerRegisterCallback(manager, tokens[3], &callback, "probe"));
  printf("%d\n", TFE_CancellationManagerDeregisterCallback(manager, tokens[2]));
  TFE_DeleteCancellationManager(manager);
  close_context();
}

static void without_a_cluster(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
  TFE_ContextSetServerDef(context, 0, "\xff", 1, status);
  print_code("a damaged ServerDef");
  TFE_ContextUpdateServerDef(context, 0, "\xff", 1, status);
  print_code("a damaged update");
  close_context();
}

void eager_executors(void) {
  async_context();
  executor_of_a_thread();
  cancellation();
  without_a_cluster();
}
