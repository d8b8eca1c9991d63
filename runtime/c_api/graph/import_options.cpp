#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/graph/import.hpp"

using namespace troupe;
using namespace troupe::c_api;

namespace {

/// Gives `body` the text, and keeps its first error for the import to report.
template <class Body>
void set_import_option(TF_ImportGraphDefOptions* options, const char* text, Body body) {
  Status status = catch_status([&] {
    require(text != nullptr, "a string in the import's options is null");
    body();
  });
  if (options->error.ok()) options->error = std::move(status);
}

std::unique_ptr<TF_ImportGraphDefResults> import_buffer(TF_Graph* graph, const TF_Buffer* graph_def,
                                                        const TF_ImportGraphDefOptions* options) {
  require(graph != nullptr && graph_def != nullptr && options != nullptr,
          "an import needs a graph, a GraphDef and options");
  schema::Graph source;
  parse_argument(graph_def->data, graph_def->length, source, "the GraphDef");
  auto results = std::make_unique<TF_ImportGraphDefResults>();
  const std::scoped_lock lock(graph->mutex);
  import_graph(std::move(source), *options, *graph, *results);
  return results;
}

}  // namespace

TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions() {
  return new (std::nothrow) TF_ImportGraphDefOptions;
}

void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options) {
  delete options;
}

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* options, const char* prefix) {
  set_import_option(options, prefix, [&] { options->prefix = prefix; });
}

void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions* options,
                                              const char* device) {
  set_import_option(options, device, [&] { options->default_device = device; });
}

void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions* options,
                                              unsigned char uniquify) {
  options->uniquify_names = uniquify != 0;
}

void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions* options,
                                               unsigned char uniquify) {
  options->uniquify_prefix = uniquify != 0;
}

void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions* options, const char* name,
                                             int index, TF_Output replacement) {
  set_import_option(options, name, [&] { options->input_map[{name, index}] = replacement; });
}

void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions* options,
                                                    const char* name, TF_Operation* replacement) {
  TF_ImportGraphDefOptionsAddInputMapping(options, name, control_slot, {replacement, control_slot});
}

void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions* options,
                                                  TF_Operation* oper) {
  set_import_option(options, "", [&] { options->control_dependencies.push_back(oper); });
}

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* options, const char* name,
                                             int index) {
  set_import_option(options, name, [&] { options->return_outputs.emplace_back(name, index); });
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options) {
  return static_cast<int>(options->return_outputs.size());
}

void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* options,
                                                const char* name) {
  set_import_option(options, name, [&] { options->return_operations.emplace_back(name); });
}

int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options) {
  return static_cast<int>(options->return_operations.size());
}

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                            const TF_ImportGraphDefOptions* options, TF_Status* status) {
  report_to(status, [&] { import_buffer(graph, graph_def, options); });
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options,
                                             TF_Output* outputs, int count, TF_Status* status) {
  report_to(status, [&] {
    const std::span returned = array_of(outputs, count, "outputs");
    require(options == nullptr || returned.size() == options->return_outputs.size(),
            "the options do not ask for {} outputs", count);
    std::ranges::copy(import_buffer(graph, graph_def, options)->outputs, returned.begin());
  });
}

TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(TF_Graph* graph,
                                                            const TF_Buffer* graph_def,
                                                            const TF_ImportGraphDefOptions* options,
                                                            TF_Status* status) {
  return report_to(status, [&] { return import_buffer(graph, graph_def, options).release(); });
}

void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results) {
  delete results;
}

void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* count,
                                           TF_Output** outputs) {
  *count = static_cast<int>(results->outputs.size());
  *outputs = results->outputs.data();
}

void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults* results, int* count,
                                              TF_Operation*** opers) {
  *count = static_cast<int>(results->operations.size());
  *opers = results->operations.data();
}

void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults* results,
                                                        int* count, const char*** names,
                                                        int** indices) {
  *count = static_cast<int>(results->missing_indices.size());
  *names = results->missing_name_pointers.data();
  *indices = results->missing_indices.data();
}
