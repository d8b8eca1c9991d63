// Whole savers, as TensorFlow 1 and 2 put them into models, and file ops in sessions.
#include <glob.h>

#include "running.h"

#define TEXT(text) new_strings(SCALAR, (const char*[]){text})
#define TEXTS(...) \
  new_strings(DIMS(COUNT(((const char*[]){__VA_ARGS__}))), (const char*[]){__VA_ARGS__})

static TF_Graph* graph;
static TF_Session* session;

static void load(const char* model) {
  graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  session = TF_LoadSessionFromSavedModel(options, NULL, fixture(model), (const char*[]){"serve"}, 1,
                                         graph, NULL, status);
  require_ok(model);
  TF_DeleteSessionOptions(options);
  printf("# %s\n", model);
}

static void close_session(void) {
  end_session(session);
  TF_DeleteGraph(graph);
}

static TF_Output named(const char* name) {
  return name != NULL ? output_named(graph, name, 0) : (TF_Output){0};
}

/// Fetches all outputs of `fetch`. Any name may be null. Deletes `value`.
static void run(const char* feed, TF_Tensor* value, const char* fetch, const char* target) {
  Run wanted = {{named(feed)}, {value}, .targets = {named(target).oper}};
  for (int i = 0; fetch != NULL && i < TF_OperationNumOutputs(named(fetch).oper); ++i) {
    wanted.fetches[i] = output_named(graph, fetch, i);
  }
  print_run(session, fetch != NULL ? fetch : target, wanted);
}

static void print_files(const char* pattern) {
  glob_t found = {0};
  glob(pattern, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; ++i) printf("  %s\n", found.gl_pathv[i]);
  globfree(&found);
}

/// The init op has added 1 to the variable, and the restore undoes a second run of it.
static void reference_variables(void) {
  load("formats/sessions");
  run("save/Const", TEXT("counter"), "save/control_dependency", NULL);
  run(NULL, NULL, "AssignAdd", NULL);
  run("save/Const", TEXT("absent"), NULL, "save/restore_all");
  run(NULL, NULL, "starts", NULL);
  run("save/Const", TEXT("counter"), NULL, "save/restore_all");
  run(NULL, NULL, "starts", NULL);
  print_files("counter*");
  close_session();
}

static void partitioned_variable(void) {
  load("formats/sliced");
  for (int i = 0; i < 2; ++i) run("save/Const", TEXT("grid"), "save/Identity_6", NULL);
  print_files("grid*");
  const TF_Output grid = named("mul");
  const TF_Output axis = add_constant(graph, "axis", new_numbers(TF_INT32, SCALAR, &(int32_t){0}));
  ADD(graph, "Sum", "sums", grid, axis);
  const char* prefixes[] = {"grid", fixture("formats/sliced/variables/variables")};
  for (int i = 0; i < COUNT(prefixes); ++i) {
    run(NULL, NULL, NULL, "init");
    run("x", new_numbers(TF_FLOAT, SCALAR, &(float){1}), "sums", NULL);
    run("save/Const", TEXT(prefixes[i]), NULL, "save/restore_all");
    run("x", new_numbers(TF_FLOAT, SCALAR, &(float){1}), "sums", NULL);
  }
  close_session();
}

static void save_functions(void) {
  load("formats/dtypes");
  run("saver_filename", TEXT("dtypes"), "StatefulPartitionedCall_1", NULL);
  run("saver_filename", TEXT("dtypes"), NULL, "StatefulPartitionedCall_1");
  run("saver_filename", TEXT("two/levels/c"), NULL, "StatefulPartitionedCall_1");
  print_files("dtypes*");
  run("saver_filename", TEXT("counter"), NULL, "StatefulPartitionedCall_2");
  run("saver_filename", TEXT("dtypes"), "StatefulPartitionedCall_2", NULL);
  run(NULL, NULL, "StatefulPartitionedCall", NULL);
  close_session();

  load("formats/keras_saved");
  run("saver_filename", TEXT("keras"), "StatefulPartitionedCall_1", NULL);
  run("saver_filename", TEXT("keras"), NULL, "StatefulPartitionedCall_2");
  close_session();

  load("formats/tables");
  run("saver_filename", TEXT("tables"), "StatefulPartitionedCall_6", NULL);
  run("saver_filename", TEXT("tables"), NULL, "StatefulPartitionedCall_7");
  run("learnt_words", TEXTS("apple", "fig"), "StatefulPartitionedCall_2", NULL);
  run("filling_words", TEXTS("cherry", "fig"), "StatefulPartitionedCall", NULL);
  close_session();
}

/// It reads the file "a" in a branch of an If.
static void nested_read(void) {
  load("formats/unsupported");
  run("nested_x", new_numbers(TF_FLOAT, DIMS(2, 2), (float[]){-1, 2, 3, 4}), "PartitionedCall",
      NULL);
  put_file("a", "0.5");
  run("nested_x", new_numbers(TF_FLOAT, DIMS(2, 2), (float[]){1, 2, 3, 4}), "PartitionedCall",
      NULL);
  close_session();
}

static void built_graph(void) {
  graph = TF_NewGraph();
  session = open_session(graph, "");
  const TF_Output name = add_constant(graph, "name", TEXT("note"));
  ADD(graph, "WriteFile", "write", name, add_placeholder(graph, "text", TF_STRING, SCALAR));
  // TensorFlow would fold the read of a constant name.
  ADD(graph, "ReadFile", "read", add_placeholder(graph, "file", TF_STRING, SCALAR));
  const TF_Output names = add_constant(graph, "names", TEXTS("x"));
  const TF_Output slices = add_constant(graph, "slices", TEXTS(""));
  TF_OperationDescription* save = START(graph, "SaveV2", "save", name, names, slices);
  TF_AddInputList(save, (TF_Output[]){named("read")}, 1);
  finish(save);
  const TF_Output computed = add_placeholder(graph, "computed", TF_STRING, DIMS(1));
  TF_OperationDescription* restore = START(graph, "RestoreV2", "restore", name, computed, slices);
  TF_SetAttrTypeList(restore, "dtypes", (TF_DataType[]){TF_STRING}, 1);
  finish(restore);
  run("file", TEXT("note"), "read", NULL);
  for (int i = 0; i < 2; ++i) {
    run("text", TEXT(i == 0 ? "first" : "second"), NULL, "write");
    run("file", TEXT("note"), "read", NULL);
    run("file", TEXT("note"), NULL, "save");
    run("computed", TEXTS("x"), "restore", NULL);
  }
  run("computed", TEXTS("y"), "restore", NULL);
  close_session();
}

void probe_savers(void) {
  reference_variables();
  partitioned_variable();
  save_functions();
  nested_read();
  built_graph();
}
