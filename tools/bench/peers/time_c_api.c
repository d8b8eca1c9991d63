// Times a libtensorflow, ours or TensorFlow's, and prints the figures as JSON.
// tensorflow_library.py builds and runs it.
//
// usage: time_c_api eager SECONDS sync|async new|reset
//        time_c_api session SECONDS MODEL TAG CALLS RESULTS FETCH...
//
// Eager ops are the chains of `troupe bench dispatch`. Each op is new, or else one is reset.
//
// The file CALLS holds, for each call, the number of its feeds and then the feeds. A feed is a line
// "NAME DTYPE BYTES RANK SIZES..." and those bytes. Each call is made once, and the folder RESULTS
// gets the bytes of the last one's fetches, under their numbers. Unless SECONDS is 0, that call is
// then repeated, and only the repeats count.
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>
#include <tensorflow/c/eager/c_api.h>
#include <time.h>

// TensorFlow declares this in a header that only C++ can read.
void TFE_OpReset(TFE_Op* op, const char* name, const char* device, TF_Status* status);

enum { chain_length = 1000, vector_length = 16 };
enum { max_tensors = 64, max_rank = 8, min_timed_calls = 3, max_timed_calls = 100000 };

static TF_Status* status;
static double first_result_s;
static double times_s[max_timed_calls];
static size_t time_count;

static void require(bool condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "%s\n", message);
  _Exit(1);
}

static void check_status(void) {
  if (TF_GetCode(status) != TF_OK) require(false, TF_Message(status));
}

static double now_s(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void note_result(void) {
  if (first_result_s == 0) first_result_s = now_s();
}

static void time_once(void (*work)(void*), void* state) {
  require(time_count < max_timed_calls, "there are too many calls");
  const double start = now_s();
  work(state);
  times_s[time_count++] = now_s() - start;
}

static void time_repeatedly(void (*work)(void*), void* state, double seconds) {
  for (const double warm = now_s() + seconds / 10; now_s() < warm;) work(state);
  const double end = now_s() + seconds;
  while (time_count < min_timed_calls || (now_s() < end && time_count < max_timed_calls)) {
    time_once(work, state);
  }
}

typedef struct {
  TFE_Context* context;
  TFE_TensorHandle* ones;
  /// Null if each op is new.
  TFE_Op* reused_op;
} Chain;

static TFE_TensorHandle* add_ones(const Chain* chain, TFE_TensorHandle* total) {
  TFE_Op* op = chain->reused_op;
  if (op == NULL) {
    op = TFE_NewOp(chain->context, "AddV2", status);
  } else {
    TFE_OpReset(op, "AddV2", NULL, status);
  }
  TFE_OpAddInput(op, total, status);
  TFE_OpAddInput(op, chain->ones, status);
  TFE_TensorHandle* sum = NULL;
  int output_count = 1;
  TFE_Execute(op, &sum, &output_count, status);
  check_status();
  if (op != chain->reused_op) TFE_DeleteOp(op);
  if (total != chain->ones) TFE_DeleteTensorHandle(total);
  return sum;
}

static void add_up(const Chain* chain, int length) {
  TFE_TensorHandle* total = chain->ones;
  for (int i = 0; i < length; ++i) total = add_ones(chain, total);
  TF_Tensor* result = TFE_TensorHandleResolve(total, status);
  check_status();
  const float* sums = TF_TensorData(result);
  for (int i = 0; i < vector_length; ++i) require(sums[i] == (float)(length + 1), "a sum is wrong");
  TF_DeleteTensor(result);
  TFE_DeleteTensorHandle(total);
}

static void run_chain(void* chain) {
  add_up(chain, chain_length);
}

static void time_eager(double seconds, bool is_async, bool resets) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetAsync(options, is_async);
  Chain chain = {.context = TFE_NewContext(options, status)};
  check_status();
  const int64_t size = vector_length;
  TF_Tensor* ones = TF_AllocateTensor(TF_FLOAT, &size, 1, vector_length * sizeof(float));
  for (int i = 0; i < vector_length; ++i) ((float*)TF_TensorData(ones))[i] = 1;
  chain.ones = TFE_NewTensorHandle(ones, status);
  if (resets) chain.reused_op = TFE_NewOp(chain.context, "AddV2", status);
  check_status();
  add_up(&chain, 1);
  note_result();
  time_repeatedly(run_chain, &chain, seconds);
  for (size_t i = 0; i < time_count; ++i) times_s[i] /= chain_length;
}

typedef struct {
  TF_Graph* graph;
  TF_Session* session;
  int feed_count, fetch_count;
  TF_Output feeds[max_tensors], fetches[max_tensors];
  TF_Tensor *inputs[max_tensors], *outputs[max_tensors];
} Call;

/// The name is "op:index".
static TF_Output output_named(TF_Graph* graph, char* name) {
  char* colon = strrchr(name, ':');
  require(colon != NULL, "a tensor's name lacks its index");
  *colon = '\0';
  const TF_Output output = {TF_GraphOperationByName(graph, name), (int)strtol(colon + 1, NULL, 10)};
  require(output.oper != NULL, "the graph lacks a feed or a fetch");
  return output;
}

static void read_feed(FILE* file, Call* call, int index) {
  char name[256];
  int type = 0, rank = 0;
  size_t bytes = 0;
  int64_t sizes[max_rank];
  bool is_whole = fscanf(file, "%255s %d %zu %d", name, &type, &bytes, &rank) == 4;
  require(is_whole && rank <= max_rank, "a feed has a bad header");
  for (int i = 0; i < rank; ++i) is_whole &= fscanf(file, "%" SCNd64, &sizes[i]) == 1;
  require(is_whole && fgetc(file) == '\n', "a feed has a bad shape");
  call->feeds[index] = output_named(call->graph, name);
  TF_DeleteTensor(call->inputs[index]);
  call->inputs[index] = TF_AllocateTensor((TF_DataType)type, sizes, rank, bytes);
  require(fread(TF_TensorData(call->inputs[index]), 1, bytes, file) == bytes,
          "a feed is cut short");
}

/// Returns false at the end of the file.
static bool read_feeds(FILE* file, Call* call) {
  if (fscanf(file, "%d", &call->feed_count) != 1) return false;
  require(call->feed_count <= max_tensors, "there are too many feeds");
  for (int i = 0; i < call->feed_count; ++i) read_feed(file, call, i);
  return true;
}

static void run_call(void* state) {
  Call* call = state;
  for (int i = 0; i < call->fetch_count; ++i) TF_DeleteTensor(call->outputs[i]);
  TF_SessionRun(call->session, NULL, call->feeds, call->inputs, call->feed_count, call->fetches,
                call->outputs, call->fetch_count, NULL, 0, NULL, status);
  check_status();
  note_result();
}

static void write_outputs(const Call* call, const char* folder) {
  for (int i = 0; i < call->fetch_count; ++i) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, i);
    FILE* file = fopen(path, "wb");
    const size_t bytes = TF_TensorByteSize(call->outputs[i]);
    require(file != NULL && fwrite(TF_TensorData(call->outputs[i]), 1, bytes, file) == bytes &&
                fclose(file) == 0,
            "cannot write a result");
  }
}

static void time_session(double seconds, const char* model, const char* tag, const char* calls,
                         const char* results, char** fetches) {
  Call call = {.graph = TF_NewGraph()};
  call.session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, model, &tag, 1,
                                              call.graph, NULL, status);
  check_status();
  for (; *fetches != NULL; ++fetches) {
    require(call.fetch_count < max_tensors, "there are too many fetches");
    call.fetches[call.fetch_count++] = output_named(call.graph, *fetches);
  }
  FILE* file = fopen(calls, "rb");
  require(file != NULL, "cannot read the calls");
  while (read_feeds(file, &call)) time_once(run_call, &call);
  fclose(file);
  require(time_count > 0, "there are no calls");
  write_outputs(&call, results);
  if (seconds == 0) return;
  time_count = 0;
  time_repeatedly(run_call, &call, seconds);
}

/// getrusage would count the parent's memory, from before the exec.
static long peak_memory_bytes(void) {
  FILE* file = fopen("/proc/self/status", "r");
  require(file != NULL, "cannot read /proc");
  long kib = 0;
  for (char line[256]; kib == 0 && fgets(line, sizeof line, file);)
    sscanf(line, "VmHWM: %ld", &kib);
  fclose(file);
  return 1024 * kib;
}

static int compare_times(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  if (argc == 5 && strcmp(argv[1], "eager") == 0) {
    time_eager(strtod(argv[2], NULL), strcmp(argv[3], "async") == 0, strcmp(argv[4], "reset") == 0);
  } else {
    require(argc > 7 && strcmp(argv[1], "session") == 0, "see the usage in time_c_api.c");
    time_session(strtod(argv[2], NULL), argv[3], argv[4], argv[5], argv[6], argv + 7);
  }
  qsort(times_s, time_count, sizeof times_s[0], compare_times);
  printf("{\"median_us\": %f, \"first_result_s\": %f, \"peak_memory_bytes\": %ld}\n",
         1e6 * times_s[time_count / 2], first_result_s, peak_memory_bytes());
}
