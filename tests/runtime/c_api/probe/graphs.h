// The parts of the section on graphs.
#ifndef TESTS_RUNTIME_C_API_PROBE_GRAPHS_H_
#define TESTS_RUNTIME_C_API_PROBE_GRAPHS_H_

#include "building.h"

/// Prints its edges, dtypes and attributes.
void print_operation(TF_Operation* oper);
void print_graph(TF_Graph* graph);
void print_attribute(TF_Operation* oper, const char* name);
/// Prints the bytes, and deletes the buffer.
void print_buffer(const char* label, TF_Buffer* buffer);

void probe_graph_attributes(void);
void probe_graph_imports(void);

#endif
