#include <pthread.h>

#include "running.h"

static TF_Tensor* pair_of(float first, float second) {
  return new_numbers(TF_FLOAT, DIMS(2), (float[]){first, second});
}

static TF_Tensor* integer(int32_t value) {
  return new_numbers(TF_INT32, SCALAR, &value);
}

static TF_Output add_variable(TF_Graph* graph, const char* op, const char* name, TF_DataType dtype,
                              const int64_t* dims, int rank) {
  TF_OperationDescription* variable = TF_NewOperation(graph, op, name);
  TF_SetAttrType(variable, "dtype", dtype);
  TF_SetAttrShape(variable, "shape", dims, rank);
  TF_SetAttrString(variable, "shared_name", name, strlen(name));
  return finish(variable);
}

static TF_Output add_read(TF_Graph* graph, const char* name, TF_Output handle, TF_DataType dtype) {
  TF_OperationDescription* read = START(graph, "ReadVariableOp", name, handle);
  TF_SetAttrType(read, "dtype", dtype);
  return finish(read);
}

static void probe_feeds_and_fetches(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_Session* session = open_session(graph, "");
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, DIMS(-1));
  const TF_Output c = add_constant(graph, "c", pair_of(10, 20));
  const TF_Output sum = ADD(graph, "AddV2", "sum", x, c);
  const TF_Output square = ADD(graph, "Square", "square", sum);
  RUN(session, "plain", {x}, {pair_of(1, 2)}, {square});
  RUN(session, "again", {x}, {pair_of(3, 4)}, {square});
  RUN(session, "several", {x}, {pair_of(1, 2)}, {square, sum, square, c});
  RUN(session, "fed and fetched", {x}, {pair_of(1, 2)}, {x});
  RUN(session, "no feed needed", .fetches = {c});
  RUN(session, "inner feed", {sum}, {pair_of(5, 6)}, {square});
  RUN(session, "fed constant", {c, x}, {pair_of(1, 1), pair_of(1, 2)}, {square});
  RUN(session, "other rank", {x}, {new_numbers(TF_FLOAT, DIMS(2, 1), (float[]){1, 2})}, {sum});
  RUN(session, "unused feed", {x}, {pair_of(1, 2)}, {c});
  RUN(session, "pure target", {x}, {pair_of(1, 2)}, .targets = {square.oper});
  RUN(session, "unfed target", .targets = {square.oper});
  RUN(session, "unfed", .fetches = {square});
  RUN(session, "wrong dtype", {x}, {integer(1)}, {square});
  RUN(session, "wrong shape", {x}, {new_numbers(TF_FLOAT, DIMS(3), (float[]){1, 2, 3})}, {sum});
  RUN(session, "fed twice", {x, x}, {pair_of(1, 2), pair_of(1, 2)}, {square});
  RUN(session, "no such output", {x}, {pair_of(1, 2)}, {{square.oper, 1}});
  RUN(session, "no such output to feed", {{x.oper, 1}}, {pair_of(1, 2)}, {c});
  RUN(session, "nothing to run", {x}, {pair_of(1, 2)}, .targets = {NULL});
  const TF_Output later = ADD(graph, "Neg", "later", square);
  RUN(session, "extended", {x}, {pair_of(1, 2)}, {later});
  RUN(session, "no elements", {sum}, {new_numbers(TF_FLOAT, DIMS(0), NULL)}, {later});

  TF_Graph* twin = TF_NewGraph();
  RUN(session, "another graph's", .fetches = {add_constant(twin, "c", integer(1))});
  TF_DeleteGraph(twin);

  TF_Buffer* damaged = TF_NewBufferFromString("\xff\xff", 2);
  RUN(session, "damaged options", .fetches = {c}, .options = damaged);
  TF_DeleteBuffer(damaged);
  TF_DeleteGraph(graph);
  RUN(session, "graph deleted", {x}, {pair_of(0, 0)}, {sum, later});
  TF_CloseSession(session, status);
  RUN(session, "closed", .fetches = {c});
  end_session(session);
}

static void probe_variables(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, DIMS(2));
  const TF_Output old = add_variable(graph, "VariableV2", "old", TF_FLOAT, DIMS(2));
  const TF_Output handle = add_variable(graph, "VarHandleOp", "new", TF_FLOAT, DIMS(2));
  const TF_Output value = add_read(graph, "value", handle, TF_FLOAT);
  const TF_Output product = ADD(graph, "Mul", "product", old, value);
  const TF_Output assign = ADD(graph, "Assign", "assign", old, x);
  const TF_Output increase = ADD(graph, "AssignAdd", "increase", old, x);
  const TF_Output is_set = ADD(graph, "VarIsInitializedOp", "is_set", handle);
  const TF_Operation* set = ADD(graph, "AssignVariableOp", "set", handle, x).oper;
  TF_OperationDescription* group = TF_NewOperation(graph, "NoOp", "init");
  TF_AddControlInput(group, assign.oper);
  TF_AddControlInput(group, (TF_Operation*)set);
  const TF_Operation* init = finish(group).oper;

  TF_Session* session = open_session(graph, "");
  TF_Session* other = open_session(graph, "");
  RUN(session, "reference without a value", .fetches = {old});
  RUN(session, "resource without a value", .fetches = {value});
  RUN(session, "is set", .fetches = {is_set});
  RUN(session, "init", {x}, {pair_of(2, 3)}, .targets = {init});
  RUN(session, "initialised", .fetches = {is_set, old, value, product});
  RUN(other, "another session", .fetches = {is_set});
  for (int round = 0; round < 3; ++round) {
    RUN(session, "increase", {x}, {pair_of(1, 1)}, {increase});
    RUN(session, "set", {x}, {pair_of(round, -round)}, .targets = {set});
    RUN(session, "changed", .fetches = {is_set, old, value, product});
  }
  RUN(session, "fed variable", {old}, {pair_of(100, 100)}, {product});
  RUN(session, "unchanged by that", .fetches = {old});
  end_session(other);
  end_session(session);
  TF_DeleteGraph(graph);
}

static void probe_fed_nodes(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, DIMS(2));
  const TF_Output total = add_variable(graph, "VariableV2", "total", TF_FLOAT, DIMS(2));
  const TF_Output increase = ADD(graph, "AssignAdd", "increase", total, x);
  TF_OperationDescription* waiting =
      START(graph, "Neg", "after", add_constant(graph, "c", pair_of(3, 4)));
  TF_AddControlInput(waiting, increase.oper);
  TF_AddControlInput(waiting, x.oper);
  const TF_Output after = finish(waiting);
  TF_Session* session = open_session(graph, "");
  RUN(session, "start", {x}, {pair_of(0, 0)}, {ADD(graph, "Assign", "start", total, x)});
  RUN(session, "fed control input", {x, increase}, {pair_of(1, 2), pair_of(7, 7)}, {after});
  RUN(session, "it has run", .fetches = {total});
  RUN(session, "fed target", {x, increase}, {pair_of(1, 2), pair_of(7, 7)},
      .targets = {increase.oper});
  RUN(session, "it has run", .fetches = {total});
  RUN(session, "it needs its inputs", {increase}, {pair_of(7, 7)}, .targets = {increase.oper});
  end_session(session);
  TF_DeleteGraph(graph);
}

static void probe_random_streams(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output shape = add_constant(graph, "shape", new_numbers(TF_INT32, DIMS(1), (int[]){3}));
  TF_OperationDescription* uniform = START(graph, "RandomUniform", "draw", shape);
  TF_SetAttrType(uniform, "dtype", TF_FLOAT);
  TF_SetAttrInt(uniform, "seed", 5);
  const TF_Output draw = finish(uniform);
  const TF_Output negated = ADD(graph, "Neg", "negated", draw);
  for (int round = 0; round < 2; ++round) {
    TF_Session* session = open_session(graph, "");
    RUN(session, "first draw", .fetches = {draw});
    RUN(session, "other fetches", .fetches = {negated, draw});
    RUN(session, "third draw", .fetches = {draw});
    end_session(session);
  }
  TF_DeleteGraph(graph);
}

typedef struct Counter {
  TF_Session* session;
  TF_Output one;
  TF_Output count;
  const TF_Operation* increase;
} Counter;

static void* count_up(void* argument) {
  const Counter* counter = argument;
  TF_Status* own = TF_NewStatus();
  for (int i = 0; i < 200 && TF_GetCode(own) == TF_OK; ++i) {
    TF_Tensor* fetched = NULL;
    const TF_Output* fetch = i % 3 == 0 ? &counter->one : &counter->count;
    TF_SessionRun(counter->session, NULL, NULL, NULL, 0, fetch, &fetched, i % 2, &counter->increase,
                  1, NULL, own);
    TF_DeleteTensor(fetched);
  }
  TF_DeleteStatus(own);
  return NULL;
}

static void probe_threads(const char* config) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Output handle = add_variable(graph, "VarHandleOp", "counter", TF_INT32, SCALAR);
  Counter counter = {open_session(graph, config), add_constant(graph, "one", integer(1)),
                     add_read(graph, "count", handle, TF_INT32), NULL};
  counter.increase = ADD(graph, "AssignAddVariableOp", "increase", handle, counter.one).oper;
  RUN(counter.session, "start",
      .targets = {ADD(graph, "AssignVariableOp", "start", handle, counter.one).oper});
  pthread_t threads[8];
  for (int i = 0; i < COUNT(threads); ++i) pthread_create(&threads[i], NULL, count_up, &counter);
  const TF_Output twice = ADD(graph, "AddV2", "twice", counter.count, counter.count);
  for (int i = 0; i < COUNT(threads); ++i) pthread_join(threads[i], NULL);
  RUN(counter.session, "counted", .fetches = {counter.count, twice});
  end_session(counter.session);
  TF_DeleteGraph(graph);
}

static void count_release(void* data, size_t length, void* releases) {
  (void)data, (void)length;
  ++*(int*)releases;
}

static void probe_feeds_in_place(void) {
  static _Alignas(64) float values[1 << 16];
  TF_Graph* graph = TF_NewGraph();
  const TF_Output x = add_placeholder(graph, "x", TF_FLOAT, DIMS(-1));
  const TF_Output fetches[] = {ADD(graph, "Identity", "same", x), ADD(graph, "Exp", "exp", x)};
  TF_Session* session = open_session(graph, "");
  for (int round = 1; round <= 2; ++round) {
    int releases = 0;
    values[0] = (float)round;
    TF_Tensor* feed = TF_NewTensor(TF_FLOAT, DIMS(COUNT(values)), values, sizeof values,
                                   count_release, &releases);
    TF_Tensor* fetched[2];
    TF_SessionRun(session, NULL, &x, &feed, 1, fetches, fetched, 2, NULL, 0, NULL, status);
    require_ok("in place");
    printf("in place: %d, %.6e %.6e\n", TF_TensorData(fetched[0]) == values, values[0],
           *(float*)TF_TensorData(fetched[1]));
    TF_DeleteTensor(feed);
    printf("releases while fetched: %d\n", releases);
    TF_DeleteTensor(fetched[0]);
    TF_DeleteTensor(fetched[1]);
    // TensorFlow's threads may hold the feed a moment longer, but not longer than its session.
    end_session(session);
    session = open_session(graph, "");
    printf("releases at the end: %d\n", releases);
  }
  end_session(session);
  TF_DeleteGraph(graph);
}

static void probe_options(void) {
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_SetConfig(options, "\xff\xff", 2, status);
  print_code("damaged configuration");
  // device_count {CPU: 0}
  TF_SetConfig(options, "\n\5\n\3CPU", 7, status);
  printf("without a CPU: %d\n", TF_NewSession(graph, options, status) != NULL);
  print_code("without a CPU");
  TF_SetTarget(options, "nowhere");
  printf("with a target: %d\n", TF_NewSession(graph, options, status) != NULL);
  print_code("with a target");
  TF_DeleteSessionOptions(options);

  // device_count {CPU: 2, GPU: 0}
  TF_Session* session = open_session(graph, "\n\7\n\3CPU\20\2\n\5\n\3GPU");
  TF_DeviceList* devices = TF_SessionListDevices(session, status);
  for (int i = 0; i < TF_DeviceListCount(devices); ++i) {
    printf("%s %s %d %d\n", TF_DeviceListName(devices, i, status),
           TF_DeviceListType(devices, i, status), TF_DeviceListMemoryBytes(devices, i, status) > 0,
           TF_DeviceListIncarnation(devices, i, status) != 0);
  }
  printf("beyond the list: %d\n", TF_DeviceListName(devices, 2, status) == NULL);
  print_code("beyond the list");
  TF_DeleteDeviceList(devices);
  end_session(session);
  // device_count {CPU: 300}
  end_session(open_session(graph, "\n\10\n\3CPU\20\254\2"));
  TF_DeleteGraph(graph);
}

static void probe_run_metadata(void) {
  TF_Graph* graph = TF_NewGraph();
  const TF_Operation* target = finish(TF_NewOperation(graph, "NoOp", "nothing")).oper;
  TF_Session* session = open_session(graph, "");
  TF_Buffer* metadata = TF_NewBuffer();
  for (int round = 0; round < 2; ++round) {
    TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &target, 1, metadata, status);
    print_code("a run with metadata");
    printf("metadata: %d, %zu bytes\n", metadata->data != NULL, metadata->length);
  }
  TF_DeleteBuffer(metadata);
  end_session(session);
  TF_DeleteGraph(graph);
}

void probe_sessions(void) {
  probe_feeds_and_fetches();
  probe_variables();
  probe_fed_nodes();
  probe_random_streams();
  probe_threads("");
  // intra_op_parallelism_threads: 1, inter_op_parallelism_threads: 1
  probe_threads("\20\1\50\1");
  probe_feeds_in_place();
  probe_options();
  probe_run_metadata();
}
