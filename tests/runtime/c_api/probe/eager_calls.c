#include "eager_calls.h"

#include <stdlib.h>

TFE_Context* context;
static Handle kept[512];
static int kept_count;

void open_context(bool is_async, TFE_ContextDevicePlacementPolicy policy) {
  // device_count { key: "CPU" value: 2 } device_count { key: "GPU" value: 0 }
  static const char config[] = "\x0a\x07\x0a\x03\x43PU\x10\x02\x0a\x07\x0a\x03GPU\x10\x00";
  TFE_ContextOptions* options = TFE_NewContextOptions();
  // TensorFlow leaves the status as it is when this succeeds.
  TF_SetStatus(status, TF_OK, "");
  TFE_ContextOptionsSetConfig(options, config, sizeof config - 1, status);
  require_ok("config");
  TFE_ContextOptionsSetAsync(options, is_async);
  TFE_ContextOptionsSetDevicePlacementPolicy(options, policy);
  context = TFE_NewContext(options, status);
  require_ok("context");
  TFE_DeleteContextOptions(options);
}

void close_context(void) {
  while (kept_count > 0) TFE_DeleteTensorHandle(kept[--kept_count]);
  TFE_DeleteContext(context);
}

Handle keep_handle(Handle handle) {
  if (kept_count == COUNT(kept)) abort();
  return kept[kept_count++] = handle;
}

Handle handle_of(TF_Tensor* tensor) {
  Handle handle = TFE_NewTensorHandle(tensor, status);
  require_ok("handle");
  TF_DeleteTensor(tensor);
  return keep_handle(handle);
}

TFE_Op* eager_op(const char* name, Handle* inputs, int count) {
  TFE_Op* op = TFE_NewOp(context, name, status);
  require_ok(name);
  for (int i = 0; i < count; ++i) {
    TFE_OpAddInput(op, inputs[i], status);
    require_ok(name);
  }
  return op;
}

void set_text(TFE_Op* op, const char* name, const char* text) {
  TFE_OpSetAttrString(op, name, text, strlen(text));
}

Handle new_variable(const char* name) {
  TFE_Op* op = eager_op("VarHandleOp", NO_HANDLES);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  TFE_OpSetAttrShape(op, "shape", NULL, -1, status);
  set_text(op, "container", "");
  set_text(op, "shared_name", name != NULL ? name : "cd2c89b7-88b7-44c8-ad83-06c2a9158347");
  return output_of(op);
}

TFE_Op* reading_of(Handle variable) {
  TFE_Op* op = eager_op("ReadVariableOp", HANDLES(variable));
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  return op;
}

Handle output_of(TFE_Op* op) {
  Handle output = NULL;
  int count = 1;
  const char* name = TFE_OpGetName(op, status);
  TFE_Execute(op, &output, &count, status);
  require_ok(name);
  TFE_DeleteOp(op);
  return keep_handle(output);
}

void print_execution(const char* label, TFE_Op* op) {
  Handle outputs[8];
  int count = COUNT(outputs);
  TFE_Execute(op, outputs, &count, status);
  if (!print_code(label)) return;
  for (int i = 0; i < count; ++i) {
    print_handle("  output", outputs[i]);
    TFE_DeleteTensorHandle(outputs[i]);
  }
}

void print_op(const char* label, TFE_Op* op) {
  print_execution(label, op);
  TFE_DeleteOp(op);
}

void print_handle(const char* label, Handle handle) {
  const TF_DataType dtype = TFE_TensorHandleDataType(handle);
  if (dtype == TF_RESOURCE || dtype == TF_VARIANT) {
    printf("%s: dtype %d, rank %d\n", label, (int)dtype, TFE_TensorHandleNumDims(handle, status));
    return;
  }
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  if (tensor == NULL) {
    printf("%s: dtype %d, code %d\n", label, (int)dtype, (int)TF_GetCode(status));
    return;
  }
  print_tensor(label, tensor);
  TF_DeleteTensor(tensor);
}
