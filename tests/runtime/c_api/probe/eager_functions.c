// Eager calls of functions, and the ops that take functions.
#include "building.h"
#include "eager_calls.h"

/// Adds all of `graph` to the context as a function, and deletes the graph.
static void add_as_function(TF_Graph* graph, const char* name, TF_Output input, TF_Output output) {
  TF_Function* function =
      TF_GraphToFunction(graph, name, 0, -1, NULL, 1, &input, 1, &output, NULL, NULL, NULL, status);
  require_ok(name);
  TFE_ContextAddFunction(context, function, status);
  print_code(name);
  TF_DeleteFunction(function);
  TF_DeleteGraph(graph);
}

/// Adds the function of x that is `op`(x, `constant`).
static void add_binary(const char* name, const char* op, float constant) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  const TF_Output y = add_constant(graph, "y", new_numbers(TF_FLOAT, SCALAR, &constant));
  add_as_function(graph, name, x, ADD(graph, op, "result", x, y));
}

static void add_reader(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output variable = add_placeholder(graph, "variable", TF_RESOURCE, SCALAR);
  TF_OperationDescription* read = START(graph, "ReadVariableOp", "read", variable);
  TF_SetAttrType(read, "dtype", TF_FLOAT);
  add_as_function(graph, "reader", variable, finish(read));
}

static void set_function(TFE_Op* op, const char* name, const char* function) {
  TFE_OpSetAttrFunctionName(op, name, function, strlen(function));
}

/// An op whose list of inputs is `x` alone, after `selector` unless that is null.
static TFE_Op* op_around(const char* name, Handle selector, Handle x) {
  TFE_Op* op = eager_op(name, NO_HANDLES);
  // TensorFlow would infer this from the wrong input.
  TFE_OpSetAttrTypeList(op, "Tin", (TF_DataType[]){TF_FLOAT}, 1);
  TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  if (selector != NULL) TFE_OpAddInput(op, selector, status);
  TFE_OpAddInputList(op, HANDLES(x), status);
  return op;
}

static TFE_Op* loop_from(Handle x, const char* condition) {
  TFE_Op* op = op_around("While", NULL, x);
  set_function(op, "cond", condition);
  set_function(op, "body", "twice");
  return op;
}

static void calls(Handle x) {
  print_op("a call", eager_op("twice", HANDLES(x)));
  print_op("another shape", eager_op("twice", HANDLES(FLOATS(DIMS(2), 1, 2))));
  print_op("another dtype", eager_op("twice", HANDLES(INTS(SCALAR, 1))));
  print_op("too many inputs", eager_op("twice", HANDLES(x, x)));
  TFE_Op* op = eager_op("twice", HANDLES(x));
  set_text(op, "executor_type", "");
  TFE_OpSetDevice(op, "/device:CPU:1", status);
  printf("%s on %s\n", TFE_OpGetName(op, status), TFE_OpGetDevice(op, status));
  printf("on %s\n", TFE_TensorHandleDeviceName(output_of(op), status));
  Handle variable = new_variable(NULL);
  output_of(eager_op("AssignVariableOp", HANDLES(variable, x)));
  print_op("with a variable", eager_op("reader", HANDLES(variable)));

  TFE_Op* twice = eager_op("twice", NO_HANDLES);
  TFE_Op* next = eager_op("next", NO_HANDLES);
  op = op_around("StatefulPartitionedCall", NULL, x);
  TFE_OpSetAttrFunction(op, "f", next);
  print_op("StatefulPartitionedCall", op);
  for (int i = 0; i < 2; ++i) {
    op = op_around("If", handle_of(new_numbers(TF_BOOL, SCALAR, &(bool){i})), x);
    TFE_OpSetAttrFunction(op, "then_branch", twice);
    TFE_OpSetAttrFunction(op, "else_branch", next);
    print_op("If", op);
    op = op_around("Case", INTS(SCALAR, i), x);
    TFE_OpSetAttrFunctionList(op, "branches", (const TFE_Op*[]){twice, next}, 2);
    print_op("Case", op);
  }
  TFE_DeleteOp(twice);
  TFE_DeleteOp(next);
  print_op("While", loop_from(x, "small"));
}

static void library(Handle x) {
  add_binary("twice", "Mul", 2);
  add_binary("twice", "Mul", 3);
  add_binary("Neg", "Mul", -1);
  TF_Buffer* buffer = TF_NewBuffer();
  TFE_ContextGetFunctionDef(context, "missing", buffer, status);
  print_code("the definition of no function");
  TFE_ContextGetFunctionDef(context, "twice", buffer, status);
  TF_Function* function = TFE_ContextGetFunction(context, "next", status);
  printf("a copy of %s\n", TF_FunctionName(function));
  TF_DeleteFunction(function);
  for (int i = 0; i < 3; ++i) {
    TFE_ContextRemoveFunction(context, "twice", status);
    printf("has %d, ", TFE_ContextHasFunction(context, "twice"));
    print_code("removed");
  }
  TFE_NewOp(context, "twice", status);
  print_code("a removed function");
  TFE_ContextAddFunctionDef(context, "\xff", 1, status);
  print_code("a damaged FunctionDef");
  TFE_ContextAddFunctionDef(context, buffer->data, buffer->length, status);
  TF_DeleteBuffer(buffer);
  print_op("added again", eager_op("twice", HANDLES(x)));
  TFE_ContextRemoveFunction(context, "next", status);
  add_binary("next", "AddV2", 10);
  print_op("replaced", eager_op("next", HANDLES(x)));
}

static void failures(Handle x) {
  print_op("a missing condition", loop_from(x, "missing"));
  TFE_CancellationManager* manager = TFE_NewCancellationManager();
  TFE_CancellationManagerStartCancel(manager);
  TFE_Op* op = eager_op("twice", HANDLES(x));
  TFE_OpSetCancellationManager(op, manager, status);
  print_op("a cancelled call", op);
  TFE_DeleteCancellationManager(manager);
}

void eager_functions(void) {
  for (int is_async = 0; is_async < 2; ++is_async) {
    printf("functions, async %d\n", is_async);
    open_context(is_async, TFE_DEVICE_PLACEMENT_SILENT);
    add_binary("twice", "Mul", 2);
    add_binary("next", "AddV2", 1);
    add_binary("small", "Less", 100);
    add_reader();
    Handle x = FLOATS(SCALAR, 3);
    calls(x);
    if (!is_async) {
      failures(x);
      library(x);
    }
    close_context();
  }
}
