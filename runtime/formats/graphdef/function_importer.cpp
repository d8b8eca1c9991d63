#include "runtime/formats/graphdef/function_importer.hpp"

#include <algorithm>

#include "runtime/formats/graphdef/implementations.hpp"

namespace troupe {

FunctionImporter::FunctionImporter(const schema::Graph& graph, NodeCheck check)
    : outputs_(function_outputs(graph)), check_(std::move(check)) {
  const CpuImplementations implementations(graph);
  for (const schema::Function& named : graph.library().function()) {
    add(named.signature().name(), [this, &function = implementations.of(named)] {
      const SourceNodes nodes = nodes_of(function);
      if (check_) std::ranges::for_each(nodes, std::cref(check_));
      return import_function(function, nodes, outputs_);
    });
  }
}

}  // namespace troupe
