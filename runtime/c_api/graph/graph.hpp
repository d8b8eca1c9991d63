#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensorflow/c/tf_graph.h"
#include "troupe/op_schema.hpp"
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
  /// What the op declares. An op that takes a value may be given a reference.
  std::vector<TF_DataType> input_types;
  const troupe::OpSchema* signature;
  /// False for an op that only TensorFlow has, whose signature has nothing but dtypes.
  bool is_supported;
  /// The graph's producer version when this was added. A later import may lower the graph's.
  int producer;
  /// Whether the program has built it, instead of importing it.
  bool is_built;
  /// Only these two change, under the graph's mutex.
  std::vector<TF_Input> consumers;
  std::vector<TF_Operation*> control_outputs;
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
  /// The functions of the definition's library.
  std::unordered_map<std::string_view, const troupe::schema::Function*> functions;
  /// For those of them that are the op of some operation.
  std::unordered_map<std::string_view, troupe::OpSchema> function_signatures;
  /// Made when a shape is first needed.
  std::shared_ptr<troupe::c_api::ShapeRefiner> shapes;
};

namespace troupe::c_api {

/// The GraphDef version of TensorFlow 2.19.
inline constexpr int graph_version = 2129;
/// This attribute lists the nodes whose device a node shares, each after the prefix.
inline constexpr const char* colocation_attribute = "_class";
inline constexpr std::string_view colocation_prefix = "loc:@";

/// Throws InvalidArgument unless the operation is one of `graph`'s.
void require_operation(const TF_Graph& graph, const TF_Operation* operation);
/// Likewise, and unless the operation has that output.
void require_output(const TF_Graph& graph, TF_Output output);
/// As a node's input names it: "x" or "x:1".
std::string input_name(TF_Output output);

/// Adds the nodes and functions of `source` to `graph`, which is locked, or else throws and changes
/// nothing.
void import_graph(schema::Graph source, TF_Graph& graph);

}  // namespace troupe::c_api
