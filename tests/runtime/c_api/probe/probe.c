#include "probe.h"

#include <inttypes.h>
#include <stdlib.h>

TF_Status* status;
static const char* fixtures;

bool print_code(const char* label) {
  printf("%s: code %d\n", label, (int)TF_GetCode(status));
  if (TF_GetCode(status) != TF_OK) fprintf(stderr, "%s: %s\n", label, TF_Message(status));
  return TF_GetCode(status) == TF_OK;
}

void require_ok(const char* label) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s: %s\n", label, TF_Message(status));
  fflush(stdout);
  _Exit(1);
}

static void print_bytes(const char* bytes, size_t count) {
  printf(" '");
  for (size_t i = 0; i < count; ++i) {
    printf(bytes[i] > ' ' && bytes[i] <= '~' ? "%c" : "\\x%02x", (unsigned char)bytes[i]);
  }
  printf("'");
}

static void print_element(TF_DataType dtype, const void* data, int64_t i) {
  const TF_TString* strings = data;
  const size_t size = TF_DataTypeSize(dtype);
  switch (dtype) {
    case TF_FLOAT: printf(" %.6e", ((const float*)data)[i]); break;
    case TF_DOUBLE: printf(" %.6e", ((const double*)data)[i]); break;
    case TF_INT32: printf(" %" PRId32, ((const int32_t*)data)[i]); break;
    case TF_INT64: printf(" %" PRId64, ((const int64_t*)data)[i]); break;
    case TF_BOOL:
    case TF_UINT8: printf(" %d", ((const uint8_t*)data)[i]); break;
    case TF_STRING:
      print_bytes(TF_StringGetDataPointer(strings + i), TF_StringGetSize(strings + i));
      break;
    default: print_bytes((const char*)data + i * size, size);
  }
}

void print_tensor(const char* label, const TF_Tensor* tensor) {
  if (tensor == NULL) {
    printf("%s: null\n", label);
    return;
  }
  printf("%s: dtype %d [", label, (int)TF_TensorType(tensor));
  for (int axis = 0; axis < TF_NumDims(tensor); ++axis) printf(" %" PRId64, TF_Dim(tensor, axis));
  printf(" ]");
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); ++i) {
    print_element(TF_TensorType(tensor), TF_TensorData(tensor), i);
  }
  printf("\n");
}

const char* fixture(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", fixtures, name);
  return path;
}

TF_Buffer* read_buffer(const char* path) {
  static char bytes[1 << 20];
  FILE* file = fopen(path, "rb");
  const size_t length = file != NULL ? fread(bytes, 1, sizeof bytes, file) : 0;
  TF_SetStatus(status, file != NULL && feof(file) ? TF_OK : TF_NOT_FOUND, "cannot read all of it");
  require_ok(path);
  fclose(file);
  return TF_NewBufferFromString(bytes, length);
}

void put_file(const char* path, const char* contents) {
  FILE* file = fopen(path, "wb");
  if (file == NULL || fputs(contents, file) < 0 || fclose(file) != 0) abort();
}

static size_t count_elements(const int64_t* dims, int rank) {
  size_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= dims[axis];
  return count;
}

TF_Tensor* new_numbers(TF_DataType dtype, const int64_t* dims, int rank, const void* values) {
  const size_t length = count_elements(dims, rank) * TF_DataTypeSize(dtype);
  TF_Tensor* tensor = TF_AllocateTensor(dtype, dims, rank, length);
  if (length > 0) memcpy(TF_TensorData(tensor), values, length);
  return tensor;
}

static void free_strings(void* data, size_t length, void* arg) {
  (void)arg;
  for (size_t i = 0; i < length / sizeof(TF_TString); ++i) TF_StringDealloc((TF_TString*)data + i);
  free(data);
}

TF_Tensor* new_strings(const int64_t* dims, int rank, const char* const* values) {
  const size_t count = count_elements(dims, rank);
  TF_TString* strings = malloc(count * sizeof *strings);
  TF_Tensor* tensor =
      TF_NewTensor(TF_STRING, dims, rank, strings, count * sizeof *strings, free_strings, NULL);
  // Rust's bindings, too, fill the memory only after the tensor has been made.
  for (size_t i = 0; i < count; ++i) {
    TF_StringInit(strings + i);
    TF_StringCopy(strings + i, values[i], strlen(values[i]));
  }
  return tensor;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } sections[] = {
      {"tensors", probe_tensors},     {"graphs", probe_graphs}, {"shapes", probe_shapes},
      {"functions", probe_functions}, {"files", probe_files},   {"sessions", probe_sessions},
      {"models", probe_models},       {"eager", probe_eager},   {"savers", probe_savers},
      {"exit", probe_exit},
  };
  for (int i = 0; argc == 3 && i < COUNT(sections); ++i) {
    if (strcmp(argv[1], sections[i].name) != 0) continue;
    fixtures = argv[2];
    status = TF_NewStatus();
    sections[i].run();
    TF_DeleteStatus(status);
    return 0;
  }
  fprintf(stderr, "usage: c_api_probe SECTION FIXTURES, in a folder that it may write to\n");
  return 2;
}
