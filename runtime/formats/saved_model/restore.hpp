#pragma once

#include <map>
#include <optional>
#include <string>

#include "messages/graph/graph.hpp"
#include "runtime/formats/checkpoint/checkpoint.hpp"
#include "runtime/formats/graphdef/graphdef_index.hpp"
#include "runtime/formats/saved_model/load_budget.hpp"

// A model says which checkpoint entry belongs to which variable only through the graph that
// restores it. The loader runs that graph with constants in the place of the ops that would open a
// file.
namespace troupe {

/// Whether the node is a variable or a table, whose name is then `variable_name(node)`.
bool is_handle(const GraphNode& node);
Value skip_identities(const Graph& graph, Value value);
/// The variable whose value `node` replaces by its second input, if it does.
std::optional<std::string> assigned_variable(const Graph& graph, const GraphNode& node);

/// Enough of `node` to tell whether it is a handle, and of what.
GraphNode handle_node_of(const schema::Node& node);

struct VariableCopy {
  std::string copy;
  std::string original;
};
/// tf.saved_model.save gives each variable of Keras 3 a copy. The saver restores only the copies,
/// while signatures read the originals.
std::vector<VariableCopy> saved_copies(const schema::MetaGraph& model, const GraphDefIndex& index);

/// The op that stands for one tensor from the checkpoint. Its attributes are "name", "slice" and
/// "dtype".
inline constexpr std::string_view restored_op = "_Restored";

/// Gives each tensor that `graph` restores a node of its own, so that they share nothing.
Graph split_restores(const Graph& graph);

/// Reads what the nodes from `split_restores` ask for.
class Restorer {
 public:
  /// The checkpoint is opened when it is first needed.
  Restorer(std::filesystem::path prefix, LoadBudget& budget)
      : prefix_(std::move(prefix)), budget_(&budget) {}

  /// Replaces the `restored_op` nodes by constants.
  void fill(Graph& graph);
  /// For a model without a saver: a graph that restores each variable from the entry of its name.
  Graph restore_by_name(const schema::Graph& model);

  /// For each variable that has been assigned exactly the bytes of an entry, that entry's key.
  const std::map<std::string, std::string>& keys() const { return keys_; }

 private:
  const Checkpoint& checkpoint();

  std::filesystem::path prefix_;
  LoadBudget* budget_;
  std::optional<Checkpoint> checkpoint_;
  std::map<std::string, std::string> keys_;
};

}  // namespace troupe
