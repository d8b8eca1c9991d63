// Runs functions that were made from graphs.
#include "function_calls.h"

#include "running.h"

/// Adds the whole of `body`, which it deletes, to `graph` as a function of one argument.
static void define(TF_Graph* graph, const char* name, TF_Graph* body, TF_Output input,
                   TF_Output output, const TF_Operation* effect) {
  TF_Function* function =
      TF_GraphToFunctionWithControlOutputs(body, name, 0, -1, NULL, 1, &input, 1, &output, NULL,
                                           effect != NULL, &effect, NULL, NULL, NULL, status);
  require_ok(name);
  TF_GraphCopyFunction(graph, function, NULL, status);
  require_ok(name);
  TF_DeleteFunction(function);
  TF_DeleteGraph(body);
}

static TF_Tensor* real(float value) {
  return new_numbers(TF_FLOAT, SCALAR, &value);
}

/// Defines x -> op(x, operand).
static void define_binary(TF_Graph* graph, const char* name, const char* op, float operand) {
  TF_Graph* body = TF_NewGraph();
  const TF_Output x = add_placeholder(body, "x", TF_FLOAT, SCALAR);
  const TF_Output constant = add_constant(body, "operand", real(operand));
  define(graph, name, body, x, ADD(body, op, "y", x, constant), NULL);
}

static void set_function(TF_OperationDescription* node, const char* attribute, const char* name) {
  TF_SetAttrFuncName(node, attribute, name, strlen(name));
}

static void probe_calls_and_loops(TF_Graph* graph, TF_Session* session) {
  define_binary(graph, "triple", "Mul", 3);
  define_binary(graph, "is_small", "Less", 100);
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, SCALAR);
  RUN(session, "a function as an op", {x}, {real(2)}, {ADD(graph, "triple", "direct", x)});

  TF_OperationDescription* node = TF_NewOperation(graph, "PartitionedCall", "call");
  TF_AddInputList(node, &x, 1);
  TF_SetAttrTypeList(node, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  set_function(node, "f", "triple");
  RUN(session, "a partitioned call", {x}, {real(3)}, {finish(node)});

  node = TF_NewOperation(graph, "While", "loop");
  TF_AddInputList(node, &x, 1);
  set_function(node, "cond", "is_small");
  set_function(node, "body", "triple");
  RUN(session, "a loop", {x}, {real(2)}, {finish(node)});
}

static void probe_call_with_effect(TF_Graph* graph, TF_Session* session) {
  TF_Graph* body = TF_NewGraph();
  const TF_Output variable = add_placeholder(body, "variable", TF_RESOURCE, SCALAR);
  const TF_Output seven = add_constant(body, "seven", real(7));
  const TF_Output assign = ADD(body, "AssignVariableOp", "assign", variable, seven);
  define(graph, "set_to_seven", body, variable, seven, assign.oper);

  TF_OperationDescription* node = TF_NewOperation(graph, "VarHandleOp", "variable");
  TF_SetAttrType(node, "dtype", TF_FLOAT);
  TF_SetAttrShape(node, "shape", SCALAR);
  TF_SetAttrString(node, "shared_name", "v", 1);
  const TF_Output handle = finish(node);
  RUN(session, "a call with an effect", .fetches = {ADD(graph, "set_to_seven", "set", handle)});
  node = START(graph, "ReadVariableOp", "read", handle);
  TF_SetAttrType(node, "dtype", TF_FLOAT);
  RUN(session, "its effect", .fetches = {finish(node)});
}

void run_function_calls(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = open_session(graph, "");
  probe_calls_and_loops(graph, session);
  probe_call_with_effect(graph, session);
  end_session(session);
  TF_DeleteGraph(graph);
}
