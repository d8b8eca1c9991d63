#pragma once

#include <map>

#include "runtime/c_api/graph/graph.hpp"
#include "troupe/status.hpp"

namespace troupe::c_api {

/// The index that stands for a control edge instead of an output.
inline constexpr int control_slot = -1;
/// A node's name in the GraphDef, and the index of an output.
using SourceTensor = std::pair<std::string, int>;

}  // namespace troupe::c_api

struct TF_ImportGraphDefOptions {
  std::string prefix;
  std::string default_device;
  bool uniquify_names = false;
  bool uniquify_prefix = false;
  std::map<troupe::c_api::SourceTensor, TF_Output> input_map;
  std::vector<TF_Operation*> control_dependencies;
  std::vector<troupe::c_api::SourceTensor> return_outputs;
  std::vector<std::string> return_operations;
  /// That of a setter, which has no status of its own. An import reports it.
  troupe::Status error;
};

struct TF_ImportGraphDefResults {
  std::vector<TF_Output> outputs;
  std::vector<TF_Operation*> operations;
  /// The mapped inputs that the GraphDef lacks. The second points into the first.
  std::deque<std::string> missing_names;
  std::vector<const char*> missing_name_pointers;
  std::vector<int> missing_indices;
};

namespace troupe::c_api {

/// As the `import_graph` without options.
void import_graph(schema::Graph source, const TF_ImportGraphDefOptions& options, TF_Graph& graph,
                  TF_ImportGraphDefResults& results);

}  // namespace troupe::c_api
