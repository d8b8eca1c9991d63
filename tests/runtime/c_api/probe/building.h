#ifndef TESTS_RUNTIME_C_API_PROBE_BUILDING_H_
#define TESTS_RUNTIME_C_API_PROBE_BUILDING_H_

#include "probe.h"

// These end the program if they fail.
TF_Output finish(TF_OperationDescription* description);
TF_Output add_placeholder(TF_Graph* graph, const char* name, TF_DataType dtype, const int64_t* dims,
                          int rank);
/// Deletes `value`.
TF_Output add_constant(TF_Graph* graph, const char* name, TF_Tensor* value);
/// An op with single inputs, which is still to be finished.
TF_OperationDescription* start(TF_Graph* graph, const char* op, const char* name,
                               const TF_Output* inputs, int count);
#define START(graph, op, name, ...) \
  start(graph, op, name, (TF_Output[]){__VA_ARGS__}, COUNT(((TF_Output[]){__VA_ARGS__})))
#define ADD(graph, op, name, ...) finish(START(graph, op, name, __VA_ARGS__))

#endif
