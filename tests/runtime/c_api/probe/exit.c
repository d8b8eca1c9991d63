// Ops and a session that run in an exit handler, which is older than the library's own static
// objects.
#include <stdlib.h>

#include "eager_calls.h"
#include "running.h"

static TF_Graph* model;
static TF_Session* session;

static void open_model(void) {
  model = TF_NewGraph();
  const TF_Output x = add_placeholder(model, "x", TF_FLOAT, DIMS(-1, 1));
  const TF_Output row = add_constant(model, "row", new_numbers(TF_FLOAT, DIMS(2), (float[]){1, 2}));
  ADD(model, "Sin", "y", ADD(model, "Mul", "product", x, row));
  session = open_session(model, "");
}

static void run_model(const char* label, int batch) {
  RUN(session, label, {output_named(model, "x", 0)},
      {new_numbers(TF_FLOAT, DIMS(batch, 1), (float[]){1, 2, 3})}, {output_named(model, "y", 0)});
}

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

static void run_at_exit(void) {
  status = TF_NewStatus();
  print_some_ops();
  run_model("at exit", 2);
  run_model("another shape at exit", 3);
  end_session(session);
  TF_DeleteGraph(model);
  TF_DeleteStatus(status);
}

void probe_exit(void) {
  atexit(run_at_exit);
  print_some_ops();
  open_model();
  run_model("before exit", 2);
}
