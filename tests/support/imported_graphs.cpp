#include "tests/support/imported_graphs.hpp"

#include "devices/ops/schema/registry.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/codecs/wire_codec.hpp"
#include "runtime/formats/graphdef/function_importer.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {

Graph imported(const schema::Graph& source, const Subgraph& subgraph) {
  FunctionImporter library(source);
  Graph graph =
      decode_function(encode_function(library.inline_calls(import_subgraph(source, subgraph))));
  require_supported(graph);
  return graph;
}

Graph graph_of(const OpCase& graph_case) {
  static const std::string bytes = InputFile(fixture("control_flow/graphs.gz")).read_some(1 << 22);
  const auto& place = graph_case.attributes.get<Ints>("graph");
  schema::Graph source;
  parse_message(std::string_view(bytes).substr(place[0], place[1] - place[0]), source, "a graph");
  return imported(source, {graph_case.attributes.get<std::vector<std::string>>("feeds"),
                           graph_case.attributes.get<std::vector<std::string>>("fetches")});
}

}  // namespace troupe::test
