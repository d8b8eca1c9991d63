#include "runtime/c_api/graph/graph.hpp"

#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"

namespace troupe::c_api {

void require_operation(const TF_Graph& graph, const TF_Operation* operation) {
  require(operation != nullptr, "an operation is null");
  require(operation->graph == &graph, "operation '{}' is in another graph",
          operation->node->name());
}

void require_output(const TF_Graph& graph, TF_Output output) {
  require_operation(graph, output.oper);
  require(output.index >= 0 && output.index < std::ssize(output.oper->output_types),
          "operation '{}' has no output {}", output.oper->node->name(), output.index);
}

std::string input_name(TF_Output output) {
  const std::string& name = output.oper->node->name();
  return output.index == 0 ? name : fmt::format("{}:{}", name, output.index);
}

}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

TF_Graph* TF_NewGraph() {
  return report_to(nullptr, [] {
    const auto graph = std::make_shared<TF_Graph>();
    graph->definition.mutable_library();
    graph->definition.mutable_versions()->set_producer(graph_version);
    graph->self = graph;
    return graph.get();
  });
}

void TF_DeleteGraph(TF_Graph* graph) {
  if (graph != nullptr) std::exchange(graph->self, nullptr);
}

TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name) {
  if (graph == nullptr || name == nullptr) return nullptr;
  const std::scoped_lock lock(graph->mutex);
  const auto found = graph->by_name.find(name);
  return found != graph->by_name.end() ? found->second : nullptr;
}

TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position) {
  // TensorFlow's positions count a source node and a sink node first.
  constexpr std::size_t first = 2;
  *position = std::max(*position + 1, first);
  const std::scoped_lock lock(graph->mutex);
  const std::size_t id = *position - first;
  return id < graph->operations.size() ? &graph->operations[id] : nullptr;
}

void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status) {
  report_to(status, [&] {
    const std::scoped_lock lock(graph->mutex);
    fill_buffer(graph->definition, graph_def);
  });
}

void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status) {
  report_to(status, [&] {
    const std::scoped_lock lock(graph->mutex);
    fill_buffer(graph->definition.versions(), version_def);
  });
}
