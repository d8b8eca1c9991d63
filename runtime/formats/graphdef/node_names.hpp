#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "messages/graph/graph.hpp"
#include "runtime/formats/graphdef/import_order.hpp"

namespace troupe {

/// "^node", "node", "node:1" or, within a function, "node:output:1". It borrows its text.
struct Reference {
  explicit Reference(std::string_view text);

  std::string_view node;
  std::string_view output;
  int index = 0;
  bool is_control = false;
};

/// A feed only replaces a tensor, so such a node still runs as a target or a control input.
bool may_have_effects(const schema::Node& node);
/// "^x" for "x".
std::string control_input_for(const std::string& target);

/// Finds the nodes of a file's graph by name, and knows which tensors are fed instead.
class NodeNames {
 public:
  explicit NodeNames(const SourceNodes& nodes);

  void feed(const Reference& tensor, Value parameter);
  Value fed(const Reference& tensor) const { return fed_.at({tensor.node, tensor.index}); }
  /// The node behind `reference`, unless a parameter stands in for it.
  std::optional<int> source_of(const Reference& reference) const;
  /// The order in which to import the nodes that `roots` need.
  ImportOrder order_for(const std::vector<std::string>& roots) const;

 private:
  const SourceNodes* nodes_;
  std::unordered_map<std::string_view, int> positions_;
  std::map<std::pair<std::string_view, int>, Value> fed_;
};

}  // namespace troupe
