#include "graphs.h"

#include <stdlib.h>

void print_buffer(const char* label, TF_Buffer* buffer) {
  printf("%s:", label);
  for (size_t i = 0; i < buffer->length; ++i) printf(" %02x", ((const uint8_t*)buffer->data)[i]);
  printf("\n");
  TF_DeleteBuffer(buffer);
}

static int compare_names(const void* a, const void* b) {
  return strcmp(a, b);
}

/// Sorted, because TensorFlow's order changes from run to run.
static void print_attributes(TF_Operation* oper) {
  char names[32][64] = {{0}};
  const int count = TF_OperationGetNumAttrs(oper);
  for (int i = 0; i < count; ++i) {
    TF_OperationGetAttrName(oper, i, names[i], status);
    require_ok("an attribute's name");
    names[i][TF_OperationGetAttrNameLength(oper, i)] = '\0';
  }
  qsort(names, count, sizeof *names, compare_names);
  for (int i = 0; i < count; ++i) print_attribute(oper, names[i]);
}

static int compare_operations(const void* a, const void* b) {
  return strcmp(TF_OperationName(*(TF_Operation* const*)a),
                TF_OperationName(*(TF_Operation* const*)b));
}

static void print_edges(TF_Operation* oper) {
  printf("%s = %s(", TF_OperationName(oper), TF_OperationOpType(oper));
  for (int i = 0; i < TF_OperationNumInputs(oper); ++i) {
    const TF_Output input = TF_OperationInput((TF_Input){oper, i});
    printf(" %s:%d as %d", TF_OperationName(input.oper), input.index,
           (int)TF_OperationInputType((TF_Input){oper, i}));
  }
  TF_Operation* others[8];
  int count = TF_OperationGetControlInputs(oper, others, COUNT(others));
  for (int i = 0; i < count; ++i) printf(" ^%s", TF_OperationName(others[i]));
  printf(" ) on '%s', after %d, before %d:", TF_OperationDevice(oper),
         TF_OperationNumControlInputs(oper), TF_OperationNumControlOutputs(oper));
  count = TF_OperationGetControlOutputs(oper, others, COUNT(others));
  // TensorFlow orders a node's many edges by their addresses.
  qsort(others, count, sizeof *others, compare_operations);
  for (int i = 0; i < count; ++i) printf(" %s", TF_OperationName(others[i]));
  for (TF_Output output = {oper, 0}; output.index < TF_OperationNumOutputs(oper); ++output.index) {
    printf(" -> %d for %d", (int)TF_OperationOutputType(output),
           TF_OperationOutputNumConsumers(output));
  }
  printf("\n");
}

void print_operation(TF_Operation* oper) {
  print_edges(oper);
  print_attributes(oper);
}

void print_graph(TF_Graph* graph) {
  size_t position = 0;
  for (TF_Operation* oper = NULL; (oper = TF_GraphNextOperation(graph, &position)) != NULL;) {
    printf("%zu: ", position);
    print_edges(oper);
  }
}

static void try_finishing(const char* label, TF_OperationDescription* description) {
  TF_Operation* oper = TF_FinishOperation(description, status);
  print_code(label);
  if (oper != NULL) print_operation(oper);
}

static void print_lengths(TF_Operation* oper, const char* input, const char* output) {
  printf("%d inputs\n", TF_OperationInputListLength(oper, input, status));
  print_code(input);
  printf("%d outputs\n", TF_OperationOutputListLength(oper, output, status));
  print_code(output);
}

static void probe_lists(TF_Graph* graph, TF_Output x, TF_Output axis) {
  TF_OperationDescription* description = START(graph, "Split", "split", axis, x);
  TF_SetAttrInt(description, "num_split", 2);
  TF_Operation* split = finish(description).oper;
  print_operation(split);
  print_lengths(split, "value", "output");
  print_lengths(split, "output", "value");

  description = TF_NewOperation(graph, "ConcatV2", "concat");
  TF_AddInputList(description, (TF_Output[]){{split, 1}, {split, 0}, {split, 1}}, 3);
  TF_AddInput(description, axis);
  TF_Operation* concat = finish(description).oper;
  print_operation(concat);
  print_lengths(concat, "values", "output");

  TF_Output inputs[4] = {{0}};
  TF_OperationAllInputs(concat, inputs, 2);
  printf("inputs %d %d %d\n", inputs[0].index, inputs[1].index, inputs[2].oper == NULL);
  inputs[0] = TF_OperationInput((TF_Input){concat, 4});
  printf("no input: %d %d\n", inputs[0].oper == NULL, inputs[0].index);
  TF_Input consumers[2] = {{0}};
  for (int capacity = 0; capacity <= 2; ++capacity) {
    const int count = TF_OperationOutputConsumers((TF_Output){split, 1}, consumers, capacity);
    printf("%d consumers: %d %d\n", count, consumers[0].oper == concat, consumers[1].index);
  }

  description = TF_NewOperation(graph, "IdentityN", "both");
  TF_AddInputList(description, (TF_Output[]){x, axis}, 2);
  try_finishing("a list of dtypes", description);
  description = TF_NewOperation(graph, "AddN", "mixed");
  TF_AddInputList(description, (TF_Output[]){x, axis}, 2);
  try_finishing("a list of mixed dtypes", description);
  description = TF_NewOperation(graph, "AddN", "miscounted");
  TF_SetAttrInt(description, "N", 3);
  TF_AddInputList(description, (TF_Output[]){x, x}, 2);
  try_finishing("a wrong length", description);
  description = TF_NewOperation(graph, "AddN", "empty");
  TF_AddInputList(description, NULL, 0);
  try_finishing("an empty list", description);
  description = TF_NewOperation(graph, "Neg", "listed");
  TF_AddInputList(description, &x, 1);
  try_finishing("a list for a tensor", description);
  try_finishing("a tensor for a list", START(graph, "AddN", "single", x));
}

static void probe_references(TF_Graph* graph, TF_Output x) {
  TF_OperationDescription* description = TF_NewOperation(graph, "VariableV2", "v");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", DIMS(2, 4));
  const TF_Output variable = finish(description);
  const TF_Output assign = ADD(graph, "Assign", "v/assign", variable, x);
  print_operation(assign.oper);
  description = START(graph, "Identity", "v/read", variable);
  TF_SetDevice(description, "/cpu:0");
  TF_AddControlInput(description, assign.oper);
  TF_AddControlInput(description, x.oper);
  TF_AddControlInput(description, assign.oper);
  TF_ColocateWith(description, x.oper);
  TF_ColocateWith(description, variable.oper);
  try_finishing("reading a reference", description);
  try_finishing("a value for a reference", START(graph, "Assign", "bad", x, x));
}

static void probe_refusals(TF_Graph* graph, TF_Output x, TF_Output axis) {
  try_finishing("a taken name", START(graph, "Neg", "x", x));
  try_finishing("an odd name", START(graph, "Neg", "_an odd name", x));
  try_finishing("an unknown op", START(graph, "Negate", "bad", x));
  try_finishing("too few inputs", START(graph, "Add", "bad", x));
  try_finishing("too many inputs", START(graph, "Neg", "bad", x, x));
  try_finishing("no such output", START(graph, "Neg", "bad", {x.oper, 1}));
  try_finishing("two dtypes", START(graph, "Add", "bad", x, axis));
  try_finishing("a dtype that the op lacks", START(graph, "Sqrt", "bad", axis));
  try_finishing("a wrong fixed dtype", START(graph, "LogicalNot", "bad", x));
  try_finishing("no dtype", TF_NewOperation(graph, "Placeholder", "bad"));
  try_finishing("no attribute", START(graph, "Cast", "bad", x));

  TF_OperationDescription* description = START(graph, "Neg", "bad", x);
  TF_SetAttrType(description, "T", TF_DOUBLE);
  try_finishing("a dtype that contradicts the input", description);
  description = START(graph, "Cast", "bad", x);
  TF_SetAttrInt(description, "DstT", TF_DOUBLE);
  try_finishing("an attribute of another type", description);
  description = START(graph, "Cast", "bad", x);
  TF_SetAttrType(description, "DstT", (TF_DataType)0);
  try_finishing("an invalid dtype", description);
  description = START(graph, "LeakyRelu", "bad", x);
  TF_SetAttrFloat(description, "alpha", 1);
  TF_SetAttrFloat(description, "alpha", 2);
  try_finishing("two values", description);
  description = START(graph, "BiasAdd", "bad", x, x);
  TF_SetAttrString(description, "data_format", "HW", 2);
  try_finishing("a string that the op lacks", description);

  description = START(graph, "LeakyRelu", "bad", x);
  TF_SetAttrFloat(description, "alpha", 2);
  TF_SetAttrFloat(description, "alpha", 2);
  TF_SetAttrType(description, "T", TF_FLOAT);
  TF_SetAttrInt(description, "unheard_of", 7);
  try_finishing("a name that only failures have had", description);
}

static void probe_definitions(TF_Graph* graph) {
  TF_OperationDescription* description = TF_NewOperation(graph, "NoOp", "last");
  TF_AddControlInput(description, TF_GraphOperationByName(graph, "x"));
  TF_SetDevice(description, "/gpu:0");
  TF_Buffer* buffer = TF_NewBuffer();
  TF_OperationToNodeDef(finish(description).oper, buffer, status);
  print_code("a NodeDef");
  TF_GraphVersions(graph, buffer, status);
  print_code("a buffer that is not empty");
  print_buffer("NodeDef", buffer);
  buffer = TF_NewBuffer();
  TF_GraphVersions(graph, buffer, status);
  print_buffer("versions", buffer);
  printf("no such operation: %d\n", TF_GraphOperationByName(graph, "x:0") == NULL);
}

void probe_graphs(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* buffer = TF_NewBuffer();
  TF_GraphToGraphDef(graph, buffer, status);
  print_buffer("an empty graph", buffer);
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, DIMS(2, 4));
  const TF_Output axis = add_constant(graph, "axis", new_numbers(TF_INT32, SCALAR, (int32_t[]){1}));
  print_operation(ADD(graph, "Sum", "sum", x, axis).oper);
  print_operation(ADD(graph, "ArgMax", "largest", x, axis).oper);
  const TF_Output tag = add_placeholder(graph, "tag", TF_STRING, SCALAR);
  print_operation(ADD(graph, "HistogramSummary", "only_in_tensorflow", tag, axis).oper);
  try_finishing("its inputs swapped", START(graph, "HistogramSummary", "bad", axis, tag));
  probe_lists(graph, x, axis);
  probe_references(graph, x);
  probe_refusals(graph, x, axis);
  probe_definitions(graph);
  print_graph(graph);
  TF_DeleteGraph(graph);
  TF_DeleteGraph(NULL);
  probe_graph_attributes();
  probe_graph_imports();
}
