#pragma once

#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// The function of `library` that the operation calls, or null if it is no call.
const schema::Function* callee_of(const TF_Operation& operation, const TF_Graph& library);

/// What the results of one call depend on, as a graph of its own. Its first operations are
/// placeholders for the arguments.
struct FunctionBody {
  /// Throws if the function is damaged, or does not fit the call.
  FunctionBody(const schema::Function& function, const TF_Operation& call, const TF_Graph& library);

  TF_Graph graph;
  std::vector<TF_Output> results;
};

}  // namespace troupe::c_api
