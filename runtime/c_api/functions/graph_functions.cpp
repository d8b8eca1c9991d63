#include <algorithm>

#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/functions/function.hpp"
#include "runtime/c_api/graph/library.hpp"

using namespace troupe;
using namespace troupe::c_api;

void TF_GraphCopyFunction(TF_Graph* graph, const TF_Function* function, const TF_Function* gradient,
                          TF_Status* status) {
  report_to(status, [&] {
    require(graph != nullptr && function != nullptr, "the graph or the function is null");
    const std::scoped_lock lock(graph->mutex);
    // As in TensorFlow, each of these three stays if a later one fails.
    for (const TF_Function* added : {function, gradient}) {
      if (added == nullptr) return;
      schema::Graph::Library library;
      *library.add_function() = added->definition;
      merge_library(std::move(library), *graph);
    }
    schema::Graph::Library library;
    schema::Graph::Gradient& pair = *library.add_gradient();
    pair.set_function_name(function->definition.signature().name());
    pair.set_gradient_func(gradient->definition.signature().name());
    merge_library(std::move(library), *graph);
  });
}

int TF_GraphNumFunctions(TF_Graph* graph) {
  const std::scoped_lock lock(graph->mutex);
  return graph->definition.library().function_size();
}

int TF_GraphGetFunctions(TF_Graph* graph, TF_Function** functions, int capacity,
                         TF_Status* status) {
  return report_to(status, [&] {
    require(graph != nullptr, "the graph is null");
    const std::span slots = array_of(functions, capacity, "functions");
    const std::scoped_lock lock(graph->mutex);
    // The caller gets all of them or none.
    std::vector<std::unique_ptr<TF_Function>> copies;
    for (const schema::Function& function : graph->definition.library().function()) {
      if (copies.size() == slots.size()) break;
      copies.push_back(std::make_unique<TF_Function>(TF_Function{function}));
    }
    std::ranges::transform(copies, slots.begin(), [](auto& copy) { return copy.release(); });
    return static_cast<int>(copies.size());
  });
}
