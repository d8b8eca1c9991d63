#include "building.h"

TF_Output finish(TF_OperationDescription* description) {
  TF_Operation* operation = TF_FinishOperation(description, status);
  require_ok("adding an operation");
  return (TF_Output){operation, 0};
}

TF_OperationDescription* start(TF_Graph* graph, const char* op, const char* name,
                               const TF_Output* inputs, int count) {
  TF_OperationDescription* description = TF_NewOperation(graph, op, name);
  for (int i = 0; i < count; ++i) TF_AddInput(description, inputs[i]);
  return description;
}

TF_Output add_placeholder(TF_Graph* graph, const char* name, TF_DataType dtype, const int64_t* dims,
                          int rank) {
  TF_OperationDescription* description = TF_NewOperation(graph, "Placeholder", name);
  TF_SetAttrType(description, "dtype", dtype);
  TF_SetAttrShape(description, "shape", dims, rank);
  return finish(description);
}

TF_Output add_constant(TF_Graph* graph, const char* name, TF_Tensor* value) {
  TF_OperationDescription* description = TF_NewOperation(graph, "Const", name);
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, status);
  require_ok(name);
  TF_DeleteTensor(value);
  return finish(description);
}
