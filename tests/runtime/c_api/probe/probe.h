// One program that is linked with either library, and prints what it observes. It is compiled
// with that library's own headers, and asserts nothing itself: its transcripts are compared.
#ifndef TESTS_RUNTIME_C_API_PROBE_PROBE_H_
#define TESTS_RUNTIME_C_API_PROBE_PROBE_H_

#include <stdio.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
/// Expands to an array of dimensions and its length, as two arguments.
#define DIMS(...) (int64_t[]){__VA_ARGS__}, COUNT(((int64_t[]){__VA_ARGS__}))
#define SCALAR NULL, 0

/// For every call on the main thread.
extern TF_Status* status;

/// Prints the code of `status`, whose message goes to stderr. Returns whether it is TF_OK.
bool print_code(const char* label);
/// Ends the program unless `status` is TF_OK.
void require_ok(const char* label);
void print_tensor(const char* label, const TF_Tensor* tensor);

/// The path of a file in tests/fixtures, which is valid until the next call.
const char* fixture(const char* name);
TF_Buffer* read_buffer(const char* path);
void put_file(const char* path, const char* contents);

TF_Tensor* new_numbers(TF_DataType dtype, const int64_t* dims, int rank, const void* values);
/// It frees its strings when it is deleted.
TF_Tensor* new_strings(const int64_t* dims, int rank, const char* const* values);

void probe_tensors(void);
void probe_graphs(void);
void probe_shapes(void);
void probe_functions(void);
void probe_files(void);
void probe_savers(void);
void probe_sessions(void);
void probe_models(void);
void probe_eager(void);
void probe_exit(void);

#endif
