#include "running.h"

void print_run(TF_Session* session, const char* label, Run run) {
  int feeds = 0;
  int fetches = 0;
  int targets = 0;
  while (feeds < COUNT(run.feeds) && run.feeds[feeds].oper != NULL) ++feeds;
  while (fetches < COUNT(run.fetches) && run.fetches[fetches].oper != NULL) ++fetches;
  while (targets < COUNT(run.targets) && run.targets[targets] != NULL) ++targets;
  TF_Tensor* fetched[COUNT(run.fetches)];
  TF_SessionRun(session, run.options, run.feeds, run.values, feeds, run.fetches, fetched, fetches,
                run.targets, targets, NULL, status);
  print_code(label);
  for (int i = 0; i < fetches; ++i) {
    print_tensor(label, fetched[i]);
    TF_DeleteTensor(fetched[i]);
  }
  for (int i = 0; i < feeds; ++i) TF_DeleteTensor(run.values[i]);
}

TF_Session* open_session(TF_Graph* graph, const char* config) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  // TensorFlow sets the status only if this fails.
  TF_SetStatus(status, TF_OK, "");
  TF_SetConfig(options, config, strlen(config), status);
  require_ok("the configuration");
  TF_Session* session = TF_NewSession(graph, options, status);
  require_ok("a new session");
  TF_DeleteSessionOptions(options);
  return session;
}

void end_session(TF_Session* session) {
  TF_CloseSession(session, status);
  require_ok("closing a session");
  TF_DeleteSession(session, status);
  require_ok("deleting a session");
}

TF_Output output_named(TF_Graph* graph, const char* name, int index) {
  TF_Operation* operation = TF_GraphOperationByName(graph, name);
  TF_SetStatus(status, operation != NULL ? TF_OK : TF_NOT_FOUND, "there is no such operation");
  require_ok(name);
  return (TF_Output){operation, index};
}
