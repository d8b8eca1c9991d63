#ifndef TESTS_RUNTIME_C_API_PROBE_RUNNING_H_
#define TESTS_RUNTIME_C_API_PROBE_RUNNING_H_

#include "building.h"

/// Each list ends at its first null.
typedef struct Run {
  TF_Output feeds[4];
  /// The run deletes them.
  TF_Tensor* values[4];
  TF_Output fetches[20];
  const TF_Operation* targets[4];
  const TF_Buffer* options;
} Run;

/// Prints the run's code, and what it fetches.
void print_run(TF_Session* session, const char* label, Run run);
#define RUN(session, label, ...) print_run(session, label, (Run){__VA_ARGS__})

/// `config` is a serialised ConfigProto without a zero byte.
TF_Session* open_session(TF_Graph* graph, const char* config);
void end_session(TF_Session* session);
/// Ends the program if there is no such operation.
TF_Output output_named(TF_Graph* graph, const char* name, int index);

#endif
