// Contexts, handles, and where ops run.
#include <stdlib.h>

#include "eager_calls.h"

static void print_device(const char* label, Handle handle) {
  printf("%s: '%s'", label, TFE_TensorHandleDeviceName(handle, status));
  printf(" '%s'", TFE_TensorHandleBackingDeviceName(handle, status));
  printf(" %s", TFE_TensorHandleDeviceType(handle, status));
  printf(" %d\n", TFE_TensorHandleDeviceID(handle, status));
}

static void contexts(void) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, "\xff", 1, status);
  print_code("a damaged config");
  TFE_Context* plain = TFE_NewContext(options, status);
  printf("default policy: %d\n", (int)TFE_ContextGetDevicePlacementPolicy(plain));
  TFE_DeleteContextOptions(options);
  TFE_DeleteContext(plain);
  TFE_DeleteContext(NULL);
  TFE_DeleteContextOptions(NULL);
  TFE_DeleteOp(NULL);
  TFE_DeleteTensorHandle(NULL);

  TF_DeviceList* list = TFE_ContextListDevices(context, status);
  for (int i = 0; i < TF_DeviceListCount(list); ++i) {
    printf("device: %s\n", TF_DeviceListName(list, i, status));
  }
  TF_DeleteDeviceList(list);
  TFE_ContextStartStep(context);
  TFE_ContextStartStep(context);
  print_op("within steps", eager_op("Neg", HANDLES(FLOATS(SCALAR, 1))));
  TFE_ContextEndStep(context);
  TFE_ContextEndStep(context);
  TFE_ContextClearCaches(context);
  print_op("after clearing", eager_op("Neg", HANDLES(FLOATS(SCALAR, 1))));
}

static void handles(void) {
  Handle x = FLOATS(DIMS(2, 3), 1, 2, 3, 4, 5, 6);
  printf("rank %d, ", TFE_TensorHandleNumDims(x, status));
  printf("%d elements, ", (int)TFE_TensorHandleNumElements(x, status));
  printf("%d columns\n", (int)TFE_TensorHandleDim(x, 1, status));
  print_device("without a context", x);
  print_device("an output", output_of(eager_op("Neg", HANDLES(x))));
  print_handle("a copy", keep_handle(TFE_TensorHandleCopySharingTensor(x, status)));
  print_handle("empty", FLOATS(DIMS(0, 2), 0));
  print_handle("strings", STRINGS(DIMS(2), "", "a string that is too long to be inline"));
  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(x, status);
  printf("on the device: %d %d\n", TFE_TensorDebugInfoOnDeviceNumDims(info),
         (int)TFE_TensorDebugInfoOnDeviceDim(info, 0));
  TFE_DeleteTensorDebugInfo(info);

  TF_Tensor* tensor = TFE_AllocateHostTensor(context, TF_INT32, DIMS(2), status);
  memcpy(TF_TensorData(tensor), (int32_t[]){7, 8}, TF_TensorByteSize(tensor));
  Handle hosted = keep_handle(TFE_NewTensorHandleFromTensor(context, tensor, status));
  TF_DeleteTensor(tensor);
  print_handle("with a context", hosted);
  print_device("with a context", hosted);

  printf("%d ", TFE_TensorHandleNumDims(NULL, status));
  print_code("rank of null");
  printf("%d ", (int)TFE_TensorHandleDim(NULL, 0, status));
  print_code("dimension of null");
  printf("%d ", (int)TFE_TensorHandleNumElements(NULL, status));
  print_code("elements of null");
  printf("%d ", TFE_TensorHandleDeviceName(NULL, status) == NULL);
  print_code("device of null");
  printf("%d ", TFE_TensorHandleDeviceID(NULL, status));
  print_code("device id of null");
  print_tensor("resolved null", TFE_TensorHandleResolve(NULL, status));
  print_code("resolved null");
  TFE_TensorHandleCopySharingTensor(NULL, status);
  print_code("shared null");
  TFE_TensorHandleCopyToDevice(NULL, context, "CPU:0", status);
  print_code("copied null");
}

static void* memory_of(Handle handle) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  void* memory = TF_TensorData(tensor);
  TF_DeleteTensor(tensor);
  return memory;
}

static void ownership(void) {
  TF_Tensor* tensor = new_numbers(TF_FLOAT, DIMS(4), (float[]){1, 2, 3, 4});
  float* values = TF_TensorData(tensor);
  Handle x = handle_of(tensor);
  printf("an input is shared: %d\n", memory_of(x) == values);
  Handle matrix = output_of(eager_op("Reshape", HANDLES(x, INTS(DIMS(2), 2, 2))));
  printf("a reshaped input is shared: %d\n", memory_of(matrix) == values);
  Handle negated = output_of(eager_op("Neg", HANDLES(x)));
  TF_Tensor* first = TFE_TensorHandleResolve(negated, status);
  printf("an output is shared: %d\n", memory_of(negated) == TF_TensorData(first));
  TF_DeleteTensor(first);
  values[0] = 10;
  print_op("an overwritten input", eager_op("Neg", HANDLES(x)));

  // An axis or a shape is part of what Troupe compiles, and so may be a result.
  Handle size = INTS(DIMS(1), 2);
  Handle seven = INTS(SCALAR, 7);
  const char* const names[] = {"Fill", "Shape", "ZerosLike", "Range"};
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < COUNT(names); ++i) {
      Handle start = INTS(SCALAR, 1);
      Handle dims = INTS(DIMS(1), 2);
      Handle result = output_of(i == 0   ? eager_op(names[i], HANDLES(dims, seven))
                                : i == 3 ? eager_op(names[i], HANDLES(start, seven, start))
                                         : eager_op(names[i], HANDLES(size)));
      print_handle(names[i], result);
      TF_Tensor* resolved = TFE_TensorHandleResolve(result, status);
      memset(TF_TensorData(resolved), 1, TF_TensorByteSize(resolved));
      TF_DeleteTensor(resolved);
      *(int32_t*)memory_of(start) = 3;
      *(int32_t*)memory_of(dims) = 3;
    }
  }
}

static TFE_Op* negation_on(const char* device, Handle x) {
  TFE_Op* op = eager_op("Neg", HANDLES(x));
  TFE_OpSetDevice(op, device, status);
  return op;
}

static void device_names(void) {
  Handle x = FLOATS(SCALAR, 1);
  const char* const names[] = {"",
                               "CPU:1",
                               "/cpu:1",
                               "/CPU:0",
                               "/device:CPU:*",
                               "/job:localhost/replica:0/task:0",
                               "CPU:2",
                               "/device:GPU:0",
                               "/job:other/task:3/device:CPU:0",
                               "?",
                               "/device:CPU:x",
                               "/job:localhost/device:CPU:1",
                               "CPU",
                               "/nonsense",
                               "/device:CPU:1",
                               "/job:localhost/replica:0/task:0/cpu:1"};
  for (int i = 0; i < COUNT(names); ++i) {
    printf("'%s'\n", names[i]);
    Handle copy = keep_handle(TFE_TensorHandleCopyToDevice(x, context, names[i], status));
    if (print_code("  copy")) print_device("  copy", copy);
    TFE_Op* op = negation_on(names[i], x);
    print_code("  set");
    printf("  before: '%s'\n", TFE_OpGetDevice(op, status));
    Handle output = NULL;
    TFE_Execute(op, &output, &(int){1}, status);
    if (print_code("  executed")) {
      print_device("  output", keep_handle(output));
      printf("  after: '%s'\n", TFE_OpGetDevice(op, status));
    }
    TFE_DeleteOp(op);
  }
  print_op("a null device", negation_on(NULL, x));
  TFE_ContextSetSoftDevicePlacement(context, true, status);
  print_device("soft, GPU", output_of(negation_on("/device:GPU:0", x)));
  print_device("soft, CPU:2", output_of(negation_on("/device:CPU:2", x)));
  print_op("soft, another job", negation_on("/job:other/task:3/device:CPU:0", x));
  keep_handle(TFE_TensorHandleCopyToDevice(x, context, "GPU:0", status));
  print_code("soft, copy");
  TFE_ContextSetSoftDevicePlacement(context, false, status);
  print_op("strict again", negation_on("/device:GPU:1", x));
}

static void policies(void) {
  Handle x = FLOATS(SCALAR, 1);
  Handle moved = keep_handle(TFE_TensorHandleCopyToDevice(x, context, "CPU:1", status));
  for (int policy = 0; policy < 4; ++policy) {
    TFE_ContextSetThreadLocalDevicePlacementPolicy(context, policy);
    printf("policy %d\n", (int)TFE_ContextGetDevicePlacementPolicy(context));
    print_op("  from the host", negation_on("/device:CPU:1", x));
    print_op("  int32 from the host", negation_on("/device:CPU:1", INTS(SCALAR, 1)));
    print_op("  in place", negation_on("/device:CPU:1", moved));
    print_op("  to the host", negation_on("/device:CPU:0", moved));
    print_op("  anywhere", negation_on("", moved));
    keep_handle(TFE_TensorHandleCopyToDevice(moved, context, "CPU:0", status));
    print_code("  copy");
  }
}

static void seeded_draws(void) {
  for (int round = 0; round < 4; ++round) {
    if (round == 3) TFE_ContextClearCaches(context);
    TFE_Op* draw = eager_op("RandomUniform", HANDLES(INTS(DIMS(1), 2 + round % 2)));
    TFE_OpSetAttrType(draw, "dtype", TF_FLOAT);
    TFE_OpSetAttrInt(draw, "seed", 7);
    print_op("a seeded draw", draw);
  }
}

static void two_contexts(void) {
  Handle x = output_of(eager_op("Neg", HANDLES(FLOATS(SCALAR, 1))));
  TFE_Context* first = context;
  TFE_ContextOptions* options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  print_op("a handle of another context", eager_op("Neg", HANDLES(x)));
  TFE_DeleteContext(context);
  context = first;
}

/// As cppflow's static context is, it is deleted after the thread-local objects.
static void context_until_exit(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
  atexit(close_context);
  output_of(eager_op("AssignVariableOp", HANDLES(new_variable("last"), FLOATS(SCALAR, 1))));
}

void probe_eager(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
  contexts();
  handles();
  ownership();
  seeded_draws();
  two_contexts();
  device_names();
  policies();
  close_context();
  eager_ops();
  eager_executors();
  eager_resources();
  eager_functions();
  context_until_exit();
}
