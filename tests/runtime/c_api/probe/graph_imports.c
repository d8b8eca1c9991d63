#include <stdlib.h>

#include "graphs.h"

/// A protocol buffer that is being written.
typedef struct {
  char bytes[2048];
  size_t length;
} Message;

static void put_field(Message* message, int number, const void* bytes, size_t length) {
  message->bytes[message->length++] = (char)(number << 3 | 2);
  if (length > 127) message->bytes[message->length++] = (char)(length | 128);
  message->bytes[message->length++] = (char)(length > 127 ? length >> 7 : length);
  memcpy(message->bytes + message->length, bytes, length);
  message->length += length;
}

static void put_text(Message* message, int number, const char* text) {
  put_field(message, number, text, strlen(text));
}

/// The value is "t" and a dtype, "i" and a small integer, "s" and a string, or "l" and the one
/// string of a list.
static void put_attribute(Message* node, const char* name, const char* value) {
  Message encoded = {{value[0] == 't' ? 0x30 : 0x18, (char)strtol(value + 1, NULL, 10)}, 2};
  if (value[0] == 's' || value[0] == 'l') {
    Message text = {0};
    put_text(&text, 2, value + 1);
    encoded.length = 0;
    if (value[0] == 'l') put_field(&encoded, 1, text.bytes, text.length);
    if (value[0] == 's') encoded = text;
  }
  Message entry = {0};
  put_text(&entry, 1, name);
  put_field(&entry, 2, encoded.bytes, encoded.length);
  put_field(node, 5, entry.bytes, entry.length);
}

/// Nodes are written as "name Op input ^control attribute=value;".
static Message graph_def(const char* nodes) {
  Message graph = {0};
  Message node = {0};
  char word[64];
  for (int field = 1, used = 0; sscanf(nodes, " %63[^ ;]%n", word, &used) == 1;) {
    char* value = strchr(word, '=');
    if (value != NULL) *value++ = '\0';
    value != NULL ? put_attribute(&node, word, value) : put_text(&node, field, word);
    nodes += used;
    if (field < 3) ++field;
    if (*nodes != ';') continue;
    put_field(&graph, 1, node.bytes, node.length);
    node.length = 0;
    field = 1;
    ++nodes;
  }
  return graph;
}

static void print_results(TF_ImportGraphDefResults* results) {
  int count = 0;
  TF_Output* outputs = NULL;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  for (int i = 0; i < count; ++i) {
    printf("output %s:%d\n", TF_OperationName(outputs[i].oper), outputs[i].index);
  }
  TF_Operation** opers = NULL;
  TF_ImportGraphDefResultsReturnOperations(results, &count, &opers);
  for (int i = 0; i < count; ++i) print_operation(opers[i]);
  const char** names = NULL;
  int* indices = NULL;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  // TensorFlow's names point into memory that it has freed.
  for (int i = 0; i < count; ++i) printf("missing output %d\n", indices[i]);
}

/// Deletes `options`, which may be null.
static void import(const char* label, TF_Graph* graph, Message source,
                   TF_ImportGraphDefOptions* options) {
  if (options == NULL) options = TF_NewImportGraphDefOptions();
  const TF_Buffer buffer = {source.bytes, source.length, NULL};
  TF_ImportGraphDefResults* results =
      TF_GraphImportGraphDefWithResults(graph, &buffer, options, status);
  if (print_code(label)) print_results(results);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteImportGraphDefResults(results);
}

static void import_alone(const char* label, Message source) {
  TF_Graph* graph = TF_NewGraph();
  import(label, graph, source, NULL);
  print_graph(graph);
  TF_DeleteGraph(graph);
}

#define X "x Placeholder dtype=t1;"

static void probe_structures(void) {
  static const char* const cases[][2] = {
      {"nothing", ""},
      {"any order", "d Add c x T=t1; c Neg x:0 ^b T=t1; a NoOp;" X "b NoOp; e NoOp;"},
      {"a loop",
       "next NextIteration switch:1 T=t1; merge Merge enter next T=t1 N=i2;"
       "switch Switch merge go T=t1; exit Exit switch T=t1; go LoopCond flag;"
       "flag Placeholder dtype=t10; enter Enter x T=t1 frame_name=sloop;" X},
      {"stripped defaults", X "i Placeholder dtype=t3; s Sum x i T=t1; n Shape s T=t1;"},
      {"an unknown attribute", X "y Neg x T=t1 newer=i1;"},
      {"ops that only TensorFlow runs", "r WholeFileReader; t Placeholder dtype=t7;" X
                                        "s ScalarSummary t x T=t1; u Identity s T=t7;"},
      {"a narrow dtype", "x Placeholder dtype=t29; y Identity x T=t29;"},
      {"an unknown op", X "y Negate x T=t1;"},
      {"one name twice", X X},
      {"a malformed name", "_x NoOp;"},
      {"an unknown input", X "y Neg z T=t1;"},
      {"an unknown control input", X "y NoOp ^z;"},
      {"an unknown output", X "y Neg x:1 T=t1;"},
      {"a control input first", X "y Neg ^x x T=t1;"},
      {"too few inputs", X "y Add x T=t1;"},
      {"too many inputs", X "y Neg x x T=t1;"},
      {"a wrong dtype", X "y Neg x T=t2;"},
      {"a wrong dtype on a back edge",
       X "m Merge x n T=t1 N=i2; c Cast m SrcT=t1 DstT=t2; n NextIteration c T=t2;"},
      {"a missing attribute", "x Placeholder;"},
      {"an attribute of another type", "x Placeholder dtype=i1;"},
      {"a cycle", X "a Add x b T=t1; b Neg a T=t1;"},
      {"an unknown colocation", "a NoOp _class=lloc:@b;"},
  };
  for (int i = 0; i < COUNT(cases); ++i) import_alone(cases[i][0], graph_def(cases[i][1]));
  Message damaged = graph_def(X);
  --damaged.length;
  import_alone("a damaged GraphDef", damaged);
}

static TF_ImportGraphDefOptions* naming(const char* prefix, bool uniquify_names,
                                        bool uniquify_prefix) {
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
  TF_ImportGraphDefOptionsSetUniquifyNames(options, uniquify_names);
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, uniquify_prefix);
  return options;
}

static void probe_names(void) {
  TF_Graph* graph = TF_NewGraph();
  const Message source = graph_def(X "x_1 NoOp; s/y Neg x ^x_1 T=t1 _class=lloc:@x;");
  import("the first", graph, source, NULL);
  import("taken names", graph, source, NULL);
  import("a name that is a scope", graph, graph_def("s NoOp;"), NULL);
  import("unique names", graph, source, naming("", true, false));
  import("a prefix", graph, source, naming("p/", false, false));
  import("a taken prefix", graph, graph_def("z NoOp;"), naming("p", false, false));
  import("a unique prefix", graph, source, naming("p", false, true));
  import("unique names in a prefix", graph, graph_def("z NoOp;"), naming("p", true, false));
  import("a malformed prefix", graph, source, naming("a b", false, false));
  print_graph(graph);
  print_attribute(TF_GraphOperationByName(graph, "s/y_1"), "_class");
  print_attribute(TF_GraphOperationByName(graph, "p_1/s/y"), "_class");

  TF_Buffer* buffer = TF_NewBuffer();
  TF_GraphToGraphDef(graph, buffer, status);
  TF_DeleteGraph(graph);
  graph = TF_NewGraph();
  TF_ImportGraphDefOptions* options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, buffer, options, status);
  print_code("an exported graph");
  print_graph(graph);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(buffer);
  TF_DeleteGraph(graph);
}

static void probe_mappings(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output fed = add_placeholder(graph, "fed", TF_FLOAT, NULL, -1);
  const TF_Output text = add_placeholder(graph, "text", TF_STRING, NULL, -1);
  const Message source = graph_def(X "a NoOp; y Add x outer T=t1; z Neg y ^a ^b T=t1;");
  TF_ImportGraphDefOptions* options = naming("m", false, false);
  const char* const mapped[] = {"x", "outer", "z", "absent"};
  for (int i = 0; i < COUNT(mapped); ++i)
    TF_ImportGraphDefOptionsAddInputMapping(options, mapped[i], 0, fed);
  TF_ImportGraphDefOptionsAddInputMapping(options, "y", 1, fed);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "a", text.oper);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "b", text.oper);
  TF_ImportGraphDefOptionsAddControlDependency(options, fed.oper);
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/cpu:0");
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "x");
  printf("%d outputs, %d operations\n", TF_ImportGraphDefOptionsNumReturnOutputs(options),
         TF_ImportGraphDefOptionsNumReturnOperations(options));
  import("mappings", graph, source, options);

  const Message small = graph_def(X "y Neg x T=t1;");
  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, text);
  import("a mapping to another dtype", graph, small, options);
  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", -1, fed);
  import("a control edge mapped to a tensor", graph, small, options);
  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 1);
  import("returning no output", graph, small, options);
  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddReturnOperation(options, "w");
  import("returning no operation", graph, small, options);
  printf("nothing is left: %d\n", TF_GraphOperationByName(graph, "x") == NULL);

  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddReturnOutput(options, "y", 0);
  const TF_Buffer buffer = {small.bytes, small.length, NULL};
  TF_Output outputs[2];
  TF_GraphImportGraphDefWithReturnOutputs(graph, &buffer, options, outputs, 2, status);
  print_code("room for too many outputs");
  TF_GraphImportGraphDefWithReturnOutputs(graph, &buffer, options, outputs, 1, status);
  if (print_code("returned outputs")) print_operation(outputs[0].oper);
  TF_DeleteImportGraphDefOptions(options);
  const char* const names[] = {"fed", "text", "m/x", "m/a", "m/y", "m/z"};
  for (int i = 0; i < COUNT(names); ++i) print_operation(TF_GraphOperationByName(graph, names[i]));
  TF_DeleteGraph(graph);
}

static void probe_versions(void) {
  TF_Graph* graph = TF_NewGraph();
  const char* const versions[] = {"\x08\x15\x10\x0c\x18\x05", "\x08\x1b\x18\x03", "\x10\xff\x7f",
                                  "\x18\xd1\x10"};
  for (int i = 0; i < COUNT(versions); ++i) {
    Message source = {0};
    put_text(&source, 4, versions[i]);
    import("versions", graph, source, NULL);
    TF_Buffer* buffer = TF_NewBuffer();
    TF_GraphVersions(graph, buffer, status);
    print_buffer("now", buffer);
  }
  TF_DeleteGraph(graph);
}

/// Adds a function that gives back its float.
static Message with_function(Message graph, const char* name, const char* argument) {
  Message signature = {0};
  put_text(&signature, 1, name);
  for (int field = 2; field <= 3; ++field) {
    Message tensor = {{0x18, TF_FLOAT}, 2};
    put_text(&tensor, 1, field == 2 ? argument : "result");
    put_field(&signature, field, tensor.bytes, tensor.length);
  }
  Message result = {0};
  put_text(&result, 1, "result");
  put_text(&result, 2, argument);
  Message function = {0};
  put_field(&function, 1, signature.bytes, signature.length);
  put_field(&function, 4, result.bytes, result.length);
  Message library = {0};
  put_field(&library, 1, function.bytes, function.length);
  put_field(&graph, 2, library.bytes, library.length);
  return graph;
}

static void probe_libraries(void) {
  TF_Graph* graph = TF_NewGraph();
  import("a call", graph, with_function(graph_def(X "y same x;"), "same", "a"), NULL);
  import("the function again", graph, with_function(graph_def(""), "same", "a"), NULL);
  import("another function", graph, with_function(graph_def(""), "same", "b"), NULL);
  import("an op's name", graph, with_function(graph_def(""), "Neg", "a"), NULL);
  TF_Operation* call = ADD(graph, "same", "z", {TF_GraphOperationByName(graph, "y"), 0}).oper;
  printf("%d result\n", TF_OperationOutputListLength(call, "result", status));
  print_graph(graph);
  TF_DeleteGraph(graph);
}

void probe_graph_imports(void) {
  probe_structures();
  probe_names();
  probe_mappings();
  probe_versions();
  probe_libraries();
}
