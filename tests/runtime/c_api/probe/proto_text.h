// Prints serialised protocol buffers, whose bytes differ between libraries in the order of maps.
#ifndef TESTS_RUNTIME_C_API_PROBE_PROTO_TEXT_H_
#define TESTS_RUNTIME_C_API_PROBE_PROTO_TEXT_H_

#include "probe.h"

/// A message's type is an array of these that ends with an empty one.
typedef struct ProtoField {
  int number;
  const char* name;
  /// Null for a number or a string.
  const struct ProtoField* fields;
  /// Whether the order of its values means nothing.
  bool is_unordered;
} ProtoField;

/// Prints a line for each value of the `fields`, and deletes `message`.
void print_proto(const char* label, TF_Buffer* message, const ProtoField* fields);

#endif
