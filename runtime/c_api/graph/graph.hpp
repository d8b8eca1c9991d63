#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensorflow/c/tf_graph.h"
#include "troupe_graph.pb.h"

namespace troupe::c_api {
class ShapeRefiner;
}

struct TF_Operation {
  TF_Graph* graph;
  /// Its position in the graph's `operations`, and that of its node in the graph's `definition`.
  int id;
  /// It has the attributes that were inferred or have defaults, too.
  const troupe::schema::Node* node;
  std::vector<TF_Output> inputs;
  std::vector<TF_Operation*> control_inputs;
  std::vector<TF_DataType> output_types;
};

/// A GraphDef with its edges resolved. It only grows, and a node that is in it never changes, so
/// what a session has compiled stays valid.
struct TF_Graph {
  /// The program's reference, which TF_DeleteGraph drops. Sessions hold copies.
  std::shared_ptr<TF_Graph> self;
  /// Guards all that follows.
  std::mutex mutex;
  troupe::schema::Graph definition;
  /// Each comes after its inputs, apart from a Merge's NextIteration.
  std::deque<TF_Operation> operations;
  std::unordered_map<std::string_view, TF_Operation*> by_name;
  /// Made when a shape is first needed.
  std::shared_ptr<troupe::c_api::ShapeRefiner> shapes;
};

namespace troupe::c_api {

/// Adds the nodes and functions of `source` to `graph`, which is locked, or else throws and changes
/// nothing.
void import_graph(schema::Graph source, TF_Graph& graph);

}  // namespace troupe::c_api
