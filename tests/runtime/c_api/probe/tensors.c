#include <stdlib.h>

#include "probe.h"

static void count_call(void* data, size_t length, void* calls) {
  (void)data, (void)length;
  ++*(int*)calls;
}

static void probe_status(void) {
  TF_SetStatus(status, TF_ABORTED, "first");
  printf("status: %d %s\n", (int)TF_GetCode(status), TF_Message(status));
  TF_SetStatus(status, TF_OK, "ignored");
  printf("ok: %d '%s'\n", (int)TF_GetCode(status), TF_Message(status));
}

static void probe_buffers(void) {
  TF_Buffer* empty = TF_NewBuffer();
  printf("empty buffer: %d %zu %d\n", empty->data == NULL, empty->length,
         empty->data_deallocator == NULL);
  TF_DeleteBuffer(empty);
  TF_Buffer* copy = TF_NewBufferFromString("abcdef", 3);
  const TF_Buffer view = TF_GetBuffer(copy);
  printf("copied buffer: %.*s\n", (int)view.length, (const char*)view.data);
  TF_DeleteBuffer(copy);
  TF_DeleteBuffer(NULL);
  TF_DeleteTensor(NULL);
  TF_DeleteStatus(NULL);
}

static void probe_ownership(void) {
  _Alignas(64) float values[8] = {1, 2, 3, 4, 5, 6};
  int calls = 0;
  TF_Tensor* tensor = TF_NewTensor(TF_FLOAT, DIMS(2, 3), values, 24, count_call, &calls);
  print_tensor("borrowed", tensor);
  printf("in place: %d, aligned: %d, movable: %d, calls: %d\n", TF_TensorData(tensor) == values,
         TF_TensorIsAligned(tensor), TF_TensorMaybeMove(tensor) != NULL, calls);

  TF_Tensor* bits = TF_AllocateTensor(TF_INT32, DIMS(0), 0);
  TF_TensorBitcastFrom(tensor, TF_INT32, bits, DIMS(5), status);
  print_code("bitcast to another size");
  TF_TensorBitcastFrom(tensor, TF_INT32, bits, DIMS(6), status);
  print_code("bitcast");
  TF_DeleteTensor(tensor);
  print_tensor("bits", bits);
  printf("calls while shared: %d\n", calls);
  TF_DeleteTensor(bits);
  printf("calls after: %d\n", calls);

  tensor = TF_NewTensor(TF_FLOAT, DIMS(2, 3), values, 20, count_call, &calls);
  printf("too short: %d, calls: %d\n", tensor == NULL, calls);
  tensor = TF_NewTensor(TF_FLOAT, DIMS(2, 3), values, 32, count_call, &calls);
  printf("longer than needed: %zu bytes\n", TF_TensorByteSize(tensor));
  TF_DeleteTensor(tensor);
  calls = 0;
  tensor = TF_NewTensor(TF_FLOAT, DIMS(2), values + 4, 8, count_call, &calls);
  values[4] = 0;
  printf("calls for unaligned memory: %d\n", calls);
  print_tensor("unaligned", tensor);
  TF_DeleteTensor(tensor);
  tensor = TF_AllocateTensor(TF_DOUBLE, DIMS(3, 0), 0);
  printf("no elements: %zu bytes\n", TF_TensorByteSize(tensor));
  print_tensor("no elements", tensor);
  TF_DeleteTensor(tensor);
}

static void print_string(const char* label, const TF_TString* text) {
  printf("%s: type %d, %zu '%.*s'\n", label, (int)TF_StringGetType(text), TF_StringGetSize(text),
         (int)TF_StringGetSize(text), TF_StringGetDataPointer(text));
}

static void probe_strings(void) {
  const char* letters = "abcdefghijklmnopqrstuvwxyz";
  TF_TString text;
  TF_TString other;
  TF_TString_Init(&text);
  TF_StringInit(&other);
  print_string("empty", &text);
  for (size_t size = 21; size <= 24; ++size) {
    TF_TString_Copy(&text, letters, size);
    print_string("copied", &text);
    printf("capacity: %zu\n", TF_StringGetCapacity(&text));
  }
  TF_TString_Move(&other, &text);
  print_string("moved from", &text);
  print_string("moved to", &other);
  TF_StringAssignView(&text, letters, 5);
  print_string("view", &text);
  TF_TString_GetMutableDataPointer(&text)[0] = 'A';
  print_string("changed", &text);
  TF_TString_Append(&text, &other);
  TF_TString_Resize(&text, 32, '.');
  print_string("grown", &text);
  TF_TString_Assign(&other, &text);
  TF_TString_Dealloc(&text);
  print_string("freed", &text);
  print_string("assigned", &other);
  TF_StringDealloc(&other);

  TF_Tensor* tensor = new_strings(DIMS(3), (const char*[]){"", "short", letters});
  print_tensor("strings", tensor);
  printf("bytes of strings: %zu\n", TF_TensorByteSize(tensor));
  TF_DeleteTensor(tensor);
}

void probe_tensors(void) {
  probe_status();
  probe_buffers();
  printf("sizes:");
  for (int dtype = TF_FLOAT; dtype <= TF_UINT4; ++dtype) printf(" %zu", TF_DataTypeSize(dtype));
  printf("\n");
  probe_ownership();
  probe_strings();
}
