#include "building.h"
#include "function_calls.h"
#include "proto_text.h"
#include "tensorflow/c/c_api_experimental.h"

#define FIELDS(...) ((const ProtoField[]){__VA_ARGS__, {0}})
#define PLAIN(number, name) {number, name, NULL, false}
#define NESTED(number, name, fields) {number, name, fields, false}
#define MAP(number, name, values) \
  {number, name, FIELDS(PLAIN(1, "key"), NESTED(2, "value", values)), true}
/// Expands to the length of an array and the array, as two arguments.
#define OUTPUTS(...)                                   \
  COUNT(((TF_Output[]){__VA_ARGS__})), (TF_Output[]) { \
    __VA_ARGS__                                        \
  }
#define BODY(...)                                                          \
  COUNT(((const TF_Operation*[]){__VA_ARGS__})), (const TF_Operation*[]) { \
    __VA_ARGS__                                                            \
  }
#define NAMES(...) ((const char*[]){__VA_ARGS__})
#define WHOLE_GRAPH -1, NULL
#define NONE 0, NULL

static const ProtoField list_fields[] = {
    PLAIN(2, "s"), PLAIN(3, "i"), PLAIN(6, "type"), PLAIN(7, "shape"), {0}};
static const ProtoField attribute_fields[] = {NESTED(1, "list", list_fields),
                                              PLAIN(2, "s"),
                                              PLAIN(3, "i"),
                                              PLAIN(4, "f"),
                                              PLAIN(5, "b"),
                                              PLAIN(6, "type"),
                                              PLAIN(7, "shape"),
                                              PLAIN(9, "placeholder"),
                                              {0}};
static const ProtoField argument_fields[] = {PLAIN(1, "name"),
                                             PLAIN(3, "type"),
                                             PLAIN(4, "type_attr"),
                                             PLAIN(5, "number_attr"),
                                             PLAIN(6, "type_list_attr"),
                                             PLAIN(16, "is_ref"),
                                             {0}};
static const ProtoField op_fields[] = {
    PLAIN(1, "name"),
    NESTED(2, "input", argument_fields),
    NESTED(3, "output", argument_fields),
    {4, "attr", FIELDS(PLAIN(1, "name"), PLAIN(2, "type"), NESTED(3, "default", attribute_fields)),
     true},
    PLAIN(17, "is_stateful"),
    PLAIN(20, "control_output"),
    {0}};
static const ProtoField node_fields[] = {PLAIN(1, "name"),
                                         PLAIN(2, "op"),
                                         PLAIN(3, "input"),
                                         PLAIN(4, "device"),
                                         MAP(5, "attr", attribute_fields),
                                         {0}};
static const ProtoField function_fields[] = {
    NESTED(1, "signature", op_fields),
    NESTED(1, "signature", FIELDS(PLAIN(6, "description"))),
    NESTED(3, "node", node_fields),
    MAP(4, "ret", NULL),
    MAP(5, "attr", attribute_fields),
    MAP(6, "control_ret", NULL),
    MAP(7, "arg_attr", FIELDS(MAP(1, "attr", attribute_fields))),
    {0}};
static const ProtoField library_fields[] = {
    NESTED(2, "library",
           FIELDS({1, "function", FIELDS(NESTED(1, "signature", FIELDS(PLAIN(1, "name")))), true},
                  {2, "gradient", FIELDS(PLAIN(1, "of"), PLAIN(2, "is")), true})),
    NESTED(4, "versions", FIELDS(PLAIN(2, "min_consumer"))),
    {0}};

static TF_Buffer* to_function_def(TF_Function* function) {
  TF_Buffer* bytes = TF_NewBuffer();
  TF_FunctionToFunctionDef(function, bytes, status);
  require_ok("exporting a function");
  return bytes;
}

/// Prints the outcome of making a function, and deletes it.
static void print_function(const char* label, TF_Function* function) {
  if (print_code(label)) {
    print_proto(TF_FunctionName(function), to_function_def(function), function_fields);
  } else {
    printf("null: %d\n", function == NULL);
  }
  TF_DeleteFunction(function);
}

#define TRY(label, graph, ...) \
  print_function(label, TF_GraphToFunction(graph, "f", 0, __VA_ARGS__, NULL, NULL, status))

/// A function that applies `op` to one float tensor.
static TF_Function* new_unary(const char* name, const char* op, bool append_hash) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  const TF_Output y = ADD(graph, op, "y", x);
  TF_Function* function = TF_GraphToFunction(graph, name, append_hash, WHOLE_GRAPH, 1, &x, 1, &y,
                                             NULL, NULL, "one op", status);
  require_ok(name);
  TF_DeleteGraph(graph);
  return function;
}

static void probe_argument_names(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output a = add_placeholder(graph, "9/Scope.A", TF_FLOAT, DIMS(2, -1));
  const TF_Output b = add_placeholder(graph, "scope_a", TF_FLOAT, NULL, -1);
  const TF_Output c = add_constant(graph, "42", new_numbers(TF_FLOAT, DIMS(1), (float[]){2}));
  const TF_Output sum = ADD(graph, "AddV2", "sum", a, b);
  TF_OperationDescription* description = START(graph, "Mul", "Sum", sum, c);
  TF_SetDevice(description, "/cpu:0");
  const TF_Output product = finish(description);
  TRY("whole graph", graph, WHOLE_GRAPH, OUTPUTS(a, b), OUTPUTS(sum, product, sum, a), NULL);
  TRY("a constant as input", graph, WHOLE_GRAPH, OUTPUTS(c, b, a), OUTPUTS(product), NULL);
  TRY("named outputs", graph, WHOLE_GRAPH, OUTPUTS(a, b), OUTPUTS(sum, product),
      NAMES("scope_a", "Sum"));
  TRY("a part", graph, BODY(product.oper), OUTPUTS(sum, c), OUTPUTS(product), NULL);
  TRY("an input in the body", graph, BODY(c.oper, product.oper), OUTPUTS(sum, c), OUTPUTS(product),
      NULL);
  TRY("nothing", graph, NONE, NONE, NONE, NULL);

  TRY("one name twice", graph, WHOLE_GRAPH, OUTPUTS(a, b), OUTPUTS(sum, product), NAMES("y", "y"));
  TRY("one input twice", graph, WHOLE_GRAPH, OUTPUTS(a, a), OUTPUTS(sum), NULL);
  TRY("a missing input", graph, BODY(product.oper), OUTPUTS(sum), OUTPUTS(product), NULL);
  TRY("a missing output", graph, BODY(sum.oper), OUTPUTS(a, b), OUTPUTS(product), NULL);
  TRY("a null input", graph, WHOLE_GRAPH, OUTPUTS({NULL, 0}), OUTPUTS(sum), NULL);
  TRY("a null output", graph, WHOLE_GRAPH, OUTPUTS(a), OUTPUTS({NULL, 0}), NULL);
  TRY("no such input", graph, WHOLE_GRAPH, OUTPUTS({a.oper, 1}), OUTPUTS(sum), NULL);
  TRY("no such output", graph, WHOLE_GRAPH, OUTPUTS(a), OUTPUTS({sum.oper, -1}), NULL);
  TF_Graph* other = TF_NewGraph();
  TRY("another graph's input", other, WHOLE_GRAPH, OUTPUTS(a), NONE, NULL);
  TF_DeleteGraph(other);
  TF_DeleteGraph(graph);
}

static void probe_several_outputs(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, DIMS(2, 3));
  TF_OperationDescription* description = START(graph, "Unpack", "rows", x);
  TF_SetAttrInt(description, "num", 2);
  const TF_Output first = finish(description);
  const TF_Output second = {first.oper, 1};
  const TF_Output values = ADD(graph, "Unique", "unique", second);
  description = TF_NewOperation(graph, "IdentityN", "both");
  TF_AddInputList(description, (TF_Output[]){first, {values.oper, 1}}, 2);
  const TF_Output positions = {finish(description).oper, 1};
  TRY("lists", graph, WHOLE_GRAPH, OUTPUTS(x), OUTPUTS(positions, values), NULL);
  TRY("one of several as input", graph, WHOLE_GRAPH, OUTPUTS(second), OUTPUTS(values), NULL);
  TRY("two of one op as inputs", graph, BODY(values.oper, positions.oper), OUTPUTS(first, second),
      OUTPUTS(positions), NULL);

  description = TF_NewOperation(graph, "VariableV2", "variable");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", SCALAR);
  const TF_Output reference = finish(description);
  TRY("a reference as input", graph, NONE, OUTPUTS(reference), NONE, NULL);
  TRY("a reference as output", graph, BODY(reference.oper), NONE, OUTPUTS(reference), NULL);
  TF_DeleteGraph(graph);
}

static void probe_control_edges(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output shape = add_placeholder(graph, "Shape", TF_INT32, DIMS(1));
  TF_OperationDescription* description = START(graph, "RandomUniform", "random", shape);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  const TF_Output random = finish(description);
  TF_Operation* first = finish(TF_NewOperation(graph, "NoOp", "first")).oper;
  description = TF_NewOperation(graph, "NoOp", "last");
  TF_AddControlInput(description, random.oper);
  TF_AddControlInput(description, first);
  TF_AddControlInput(description, shape.oper);
  TF_Operation* last = finish(description).oper;
  TRY("control inputs", graph, WHOLE_GRAPH, OUTPUTS(shape), OUTPUTS(random), NULL);
  TRY("a missing control input", graph, BODY(random.oper, last), OUTPUTS(shape), NONE, NULL);

#define TRY_CONTROL(label, ...) \
  print_function(               \
      label, TF_GraphToFunctionWithControlOutputs(graph, "f", 0, __VA_ARGS__, NULL, NULL, status))
  TRY_CONTROL("control outputs", WHOLE_GRAPH, OUTPUTS(shape), NONE, NULL, BODY(last, first), NULL);
  TRY_CONTROL("named control outputs", BODY(first), NONE, NONE, NULL, BODY(first), NAMES("done"));
  TRY_CONTROL("one control output twice", BODY(first), NONE, NONE, NULL, BODY(first, first), NULL);
  TRY_CONTROL("an empty control name", BODY(first), NONE, NONE, NULL, BODY(first), NAMES(""));
  TRY_CONTROL("a missing control output", BODY(first), NONE, NONE, NULL, BODY(last), NULL);
  TF_DeleteGraph(graph);
}

static void probe_placeholders(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  TF_Output y = x;
  for (int i = 0; i < 2; ++i) {
    TF_OperationDescription* description = START(graph, "LeakyRelu", NAMES("once", "twice")[i], y);
    TF_SetAttrPlaceholder(description, "alpha", "slope");
    y = finish(description);
  }
  TRY("an attribute of the function", graph, WHOLE_GRAPH, OUTPUTS(x), OUTPUTS(y), NULL);
  TF_OperationDescription* description = TF_NewOperation(graph, "NoOp", "private");
  TF_SetAttrPlaceholder(description, "_private", "other");
  finish(description);
  TRY("one of unknown type", graph, WHOLE_GRAPH, OUTPUTS(x), OUTPUTS(y), NULL);
  TF_DeleteGraph(graph);
}

static void probe_hashes(void) {
  TF_Function* functions[] = {new_unary("f", "Neg", true), new_unary("g", "Neg", true),
                              new_unary("f", "Abs", true)};
  const char* name = TF_FunctionName(functions[0]);
  printf("hashed name: %.2s, %zu letters, other name: %d, other body: %d\n", name, strlen(name),
         strcmp(name + 1, TF_FunctionName(functions[1]) + 1) == 0,
         strcmp(name, TF_FunctionName(functions[2])) == 0);
  for (int i = 0; i < COUNT(functions); ++i) TF_DeleteFunction(functions[i]);
}

static void probe_function_defs(void) {
  TF_Function* function = new_unary("negate", "Neg", false);
  TF_FunctionSetAttrValueProto(function, "_text", "\x12\x02no", 4, status);
  TF_FunctionSetAttrValueProto(function, "_text", "\x12\x03yes", 5, status);
  TF_FunctionSetAttrValueProto(function, "_noinline", "\x28\x01", 2, status);
  print_code("setting an attribute");
  TF_FunctionSetAttrValueProto(function, "_bad", "\x0a\x01\x12", 3, status);
  print_code("setting a damaged attribute");
  TF_Buffer* value = TF_NewBuffer();
  TF_FunctionGetAttrValueProto(function, "_bad", value, status);
  print_code("a missing attribute");
  TF_FunctionGetAttrValueProto(function, "_noinline", value, status);
  TF_FunctionToFunctionDef(function, value, status);
  print_code("exporting into a full buffer");
  print_proto("attribute", value, attribute_fields);

  TF_Buffer* bytes = to_function_def(function);
  print_function("imported", TF_FunctionImportFunctionDef(bytes->data, bytes->length, status));
  print_function("cut short", TF_FunctionImportFunctionDef(bytes->data, 5, status));
  print_function("a damaged node", TF_FunctionImportFunctionDef("\x1a\x01\x0a", 3, status));
  print_function("empty", TF_FunctionImportFunctionDef("", 0, status));
  TF_DeleteBuffer(bytes);
  TF_DeleteFunction(function);
  TF_DeleteFunction(NULL);
}

static void print_op_def(TF_Graph* graph, const char* op) {
  TF_Buffer* bytes = TF_NewBuffer();
  TF_GraphGetOpDef(graph, op, bytes, status);
  print_code(op);
  print_proto("OpDef", bytes, op_fields);
}

static void try_copying(const char* label, TF_Graph* graph, TF_Function* function,
                        TF_Function* gradient) {
  TF_GraphCopyFunction(graph, function, gradient, status);
  print_code(label);
  printf("functions: %d\n", TF_GraphNumFunctions(graph));
  TF_DeleteFunction(function);
  TF_DeleteFunction(gradient);
}

static void probe_libraries(void) {
  TF_Graph* graph = TF_NewGraph();
  try_copying("null", graph, NULL, NULL);
  try_copying("first", graph, new_unary("f", "Neg", false), NULL);
  TF_Function* copies[3] = {NULL};
  printf("without room: %d\n", TF_GraphGetFunctions(graph, copies, 0, status));
  printf("with room: %d\n", TF_GraphGetFunctions(graph, copies, 3, status));
  print_function("copy", copies[0]);
  try_copying("again", graph, new_unary("f", "Neg", false), NULL);
  try_copying("another of that name", graph, new_unary("f", "Abs", false), NULL);
  try_copying("an op's name", graph, new_unary("Abs", "Neg", false), NULL);
  try_copying("a gradient that clashes", graph, new_unary("g", "Neg", false),
              new_unary("f", "Abs", false));
  try_copying("a gradient", graph, new_unary("f", "Neg", false), new_unary("df", "Abs", false));
  try_copying("it again", graph, new_unary("f", "Neg", false), new_unary("df", "Abs", false));
  try_copying("a second gradient", graph, new_unary("f", "Neg", false),
              new_unary("h", "Abs", false));
  TF_Buffer* bytes = TF_NewBuffer();
  TF_GraphToGraphDef(graph, bytes, status);
  print_proto("graph", bytes, library_fields);
  print_op_def(graph, "f");

  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  const TF_Output y = ADD(graph, "f", "call", x);
  TRY("a call", graph, WHOLE_GRAPH, OUTPUTS(x), OUTPUTS(y), NULL);
  TF_DeleteGraph(graph);
}

static void probe_registry(void) {
  TF_Graph* graph = TF_NewGraph();
  const char* ops[] = {"AddN",
                       "Assign",
                       "Conv2D",
                       "IdentityN",
                       "ApproximateEqual",
                       "Placeholder",
                       "ReadVariableOp",
                       "StatelessWhile",
                       "While",
                       "SaveV2",
                       "StatefulPartitionedCall",
                       "NoSuchOp",
                       "_DynamicRegion"};
  for (int i = 0; i < COUNT(ops); ++i) print_op_def(graph, ops[i]);
  TF_DeleteGraph(graph);
  printf("stateful: %d %d\n", TF_OpIsStateful("Neg", status),
         TF_OpIsStateful("RandomUniform", status));
  TF_OpIsStateful("NoSuchOp", status);
  print_code("whether an unknown op is stateful");
  print_proto("kernels of an unknown op", TF_GetRegisteredKernelsForOp("NoSuchOp", status),
              FIELDS(PLAIN(1, "kernel")));
  print_code("listing them");
}

static void probe_options(void) {
  const ProtoField* fields = FIELDS(PLAIN(1, "1"), PLAIN(2, "2"), PLAIN(5, "5"), PLAIN(6, "6"),
                                    PLAIN(7, "7"), PLAIN(10, "10"));
  print_proto("plain config", TF_CreateConfig(0, 0, 1), fields);
  print_proto("full config", TF_CreateConfig(1, 1, 3), fields);
  print_proto("plain run options", TF_CreateRunOptions(0), fields);
  print_proto("tracing run options", TF_CreateRunOptions(1), fields);
}

void probe_functions(void) {
  probe_argument_names();
  probe_several_outputs();
  probe_control_edges();
  probe_placeholders();
  probe_hashes();
  probe_function_defs();
  probe_libraries();
  run_function_calls();
  probe_registry();
  probe_options();
}
