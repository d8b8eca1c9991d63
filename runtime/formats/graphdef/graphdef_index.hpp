#pragma once

#include <string_view>
#include <unordered_map>

#include "runtime/formats/graphdef/graph_import.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// "x:0" for "x".
std::string full_tensor_name(std::string_view tensor);
/// The dtype of a value, or of a reference to one.
DType base_dtype(int dtype);
bool is_placeholder(const schema::Node& node);
/// Whether it is a placeholder of any shape, which in a later version would read as a scalar.
bool has_legacy_open_shape(const schema::Node& node, int producer);

/// Answers questions about a top-level GraphDef without importing it.
class GraphDefIndex {
 public:
  explicit GraphDefIndex(const schema::Graph& graph);

  /// The node behind "node", "node:1" or "^node", or null.
  const schema::Node* find(std::string_view tensor) const;
  /// The nodes that `subgraph` computes.
  std::vector<const schema::Node*> reached(const Subgraph& subgraph) const;

  /// What the graph says of a tensor that is fed. Only a placeholder constrains its shape.
  TensorSpec input_spec(const std::string& tensor) const;
  TensorSpec output_spec(const std::string& tensor) const;

  std::vector<std::string> placeholders() const;
  /// The tensors that are computed, and that nothing reads.
  std::vector<std::string> likely_outputs() const;

 private:
  DType stated_dtype(const std::string& tensor) const;
  bool could_be_output(const schema::Node& node) const;

  const schema::Graph* graph_;
  std::unordered_map<std::string_view, int> positions_;
};

}  // namespace troupe
