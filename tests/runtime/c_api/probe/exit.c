// Ops that run in an exit handler, which is older than the library's own static objects.
#include <stdlib.h>

#include "eager_calls.h"

static void print_some_ops(void) {
  open_context(false, TFE_DEVICE_PLACEMENT_SILENT);
  Handle image = FLOATS(DIMS(1, 2, 2, 1), 1, 2, 3, 4);
  print_op("sum", eager_op("AddV2", HANDLES(image, FLOATS(DIMS(2), 1, 2))));
  print_op("erf", eager_op("Erf", HANDLES(image)));
  TFE_Op* pool = eager_op("MaxPool", HANDLES(image));
  TFE_OpSetAttrIntList(pool, "ksize", DIMS(1, 2, 2, 1));
  TFE_OpSetAttrIntList(pool, "strides", DIMS(1, 1, 1, 1));
  set_text(pool, "padding", "SAME");
  Handle pooled = NULL;
  TFE_Execute(pool, &pooled, &(int){1}, status);
  // Troupe refuses an op that needs oneDNN once that has shut down.
  printf("pool ran or was refused: %d\n",
         pooled != NULL || TF_GetCode(status) == TF_FAILED_PRECONDITION);
  TFE_DeleteTensorHandle(pooled);
  TFE_DeleteOp(pool);
  Handle variable = new_variable("late");
  output_of(eager_op("AssignVariableOp", HANDLES(variable, image)));
  print_op("variable", reading_of(variable));
  close_context();
}

static void print_some_ops_at_exit(void) {
  status = TF_NewStatus();
  print_some_ops();
  TF_DeleteStatus(status);
}

void probe_exit(void) {
  atexit(print_some_ops_at_exit);
  print_some_ops();
}
