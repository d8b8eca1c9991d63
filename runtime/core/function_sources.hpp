#pragma once

#include "runtime/core/function_library.hpp"
#include "troupe_graph.pb.h"

// The functions of a context's library that are in TensorFlow's format.
namespace troupe {

/// The order of nodes and of attributes makes no difference.
bool is_same_function(const schema::Function& one, const schema::Function& other);

struct ImportedFunction {
  /// Its calls are inlined, and its ops are not checked yet.
  Graph graph;
  std::vector<DType> input_dtypes;
};

/// Imports a source of `library`, with `attributes` for its placeholders. `uses` gets its name, and
/// those of the functions that it calls.
ImportedFunction import_from(const FunctionLibrary& library, const std::string& name,
                             const Attributes& attributes, FunctionLibrary::Names& uses);

}  // namespace troupe
