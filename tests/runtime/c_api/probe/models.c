#include "running.h"

static TF_Session* load(TF_Graph* graph, const char* folder, const char* const* tags, int count,
                        TF_Buffer* meta_graph) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Buffer* run_options = TF_NewBufferFromString("", 0);
  TF_Session* session = TF_LoadSessionFromSavedModel(options, run_options, fixture(folder), tags,
                                                     count, graph, meta_graph, status);
  print_code(folder);
  TF_DeleteBuffer(run_options);
  TF_DeleteSessionOptions(options);
  return session;
}

static TF_Session* serve(TF_Graph* graph, const char* folder) {
  return load(graph, folder, (const char*[]){"serve"}, 1, NULL);
}

static TF_Tensor* fruit(void) {
  return new_strings(DIMS(3), (const char*[]){"cherry", "a fruit whose name is long", "apple"});
}

static bool holds_text(const TF_Buffer* buffer, const char* text) {
  for (size_t start = 0; start + strlen(text) <= buffer->length; ++start) {
    if (memcmp((const char*)buffer->data + start, text, strlen(text)) == 0) return true;
  }
  return false;
}

static void probe_version_1(const char* folder) {
  TF_Graph* graph = TF_NewGraph();
  TF_Buffer* meta_graph = TF_NewBuffer();
  TF_Session* session = load(graph, folder, (const char*[]){"serve"}, 1, meta_graph);
  printf("meta graph: %d %d %d\n", holds_text(meta_graph, "serving_default"),
         holds_text(meta_graph, "tensorflow/serving/predict"),
         holds_text(meta_graph, "HashTableV2"));
  TF_DeleteBuffer(meta_graph);
  const TF_Output words = output_named(graph, "words", 0);
  const TF_Output starts = output_named(graph, "starts", 0);
  const TF_Output ids = output_named(graph, "hash_table_Lookup/LookupTableFindV2", 0);
  RUN(session, "restored and initialised", {words}, {fruit()}, {ids, starts});
  RUN(session, "its own increment", .fetches = {output_named(graph, "AssignAdd", 0)});
  RUN(session, "extended", .fetches = {ADD(graph, "Square", "extension", starts)});
  printf("loaded twice: %d\n", serve(graph, folder) != NULL);
  end_session(session);
  TF_DeleteGraph(graph);
}

static void probe_missing_models(void) {
  TF_Graph* graph = TF_NewGraph();
  serve(graph, "formats/absent");
  serve(graph, "formats/frozen.pb");
  serve(graph, "formats");
  load(graph, "formats/sessions", (const char*[]){"train"}, 1, NULL);
  TF_DeleteGraph(graph);
}

static void probe_tables(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = serve(graph, "formats/tables");
  RUN(session, "two signatures",
      {output_named(graph, "serving_default_words", 0), output_named(graph, "learnt_words", 0)},
      {fruit(), fruit()},
      {output_named(graph, "StatefulPartitionedCall_3", 0),
       output_named(graph, "StatefulPartitionedCall_2", 0)});
  RUN(session, "filled from a file", {output_named(graph, "filling_words", 0)}, {fruit()},
      {output_named(graph, "StatefulPartitionedCall", 0)});
  end_session(session);
  TF_DeleteGraph(graph);
}

static void probe_dtypes(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = serve(graph, "formats/dtypes");
  Run run = {.options = NULL};
  for (int i = 0; i < 16; ++i) run.fetches[i] = output_named(graph, "StatefulPartitionedCall", i);
  print_run(session, "dtypes", run);
  end_session(session);
  TF_DeleteGraph(graph);
}

static void probe_batches(void) {
  static float pixels[3 * 12 * 12 * 3];
  for (int i = 0; i < COUNT(pixels); ++i) pixels[i] = (float)(i % 17) / 17;
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = serve(graph, "models/residual");
  for (int64_t rows = 3; rows > 0; --rows) {
    RUN(session, "residual", {output_named(graph, "serving_default_x", 0)},
        {new_numbers(TF_FLOAT, DIMS(rows, 12, 12, 3), pixels)},
        {output_named(graph, "StatefulPartitionedCall_1", 0)});
  }
  end_session(session);
  TF_DeleteGraph(graph);
}

void probe_models(void) {
  probe_version_1("formats/sessions");
  probe_version_1("formats/sessions_text");
  probe_missing_models();
  probe_tables();
  probe_dtypes();
  probe_batches();
}
