#pragma once

#include <mutex>
#include <unordered_map>

#include "actors/eager/handle_data.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/graph/fingerprint.hpp"

// The variables and tables that ops such as VarHandleOp and HashTableV2 declare.
namespace troupe {

/// What such an op says about its resource.
struct Declaration {
  bool is_anonymous() const { return key.empty(); }

  /// Equal for declarations of the same resource. Empty if each run declares a new one.
  std::string key;
  /// The name for errors.
  std::string name;
  bool is_table = false;
  /// Those of the handle that stands for it in a graph.
  Attributes attributes;
  /// Equal for resources that can share compiled kernels.
  Fingerprint type;
};

using DeclarationPtr = std::shared_ptr<const Declaration>;

/// What a declared resource has besides `HandleData::storage`, which holds a table's keys.
struct Resource {
  DeclarationPtr declaration;
  /// Null for a variable.
  VariableStoragePtr table_values;
  VariableStoragePtr table_slots;
  MemoryBudget::Charge charge;
};

/// A session's named resources. Any thread may use it.
class ResourceManager {
 public:
  /// Returns the handle of the declared resource, which it makes on `device` if there is none.
  /// Throws InvalidArgument if the name belongs to a table of other dtypes.
  HandleDataPtr declare(const DeclarationPtr& declaration, Device* device);
  /// The resources that still have handles last as long as those.
  void clear();

 private:
  /// Forgets the resources that have neither a value nor a handle, such as destroyed ones.
  void sweep();

  std::mutex mutex_;
  std::unordered_map<std::string, HandleDataPtr> named_;
  std::size_t size_after_sweep_ = 0;
};

/// The storage of the variable, or of the table's part, that a placed function calls `name`.
const VariableStoragePtr& storage_named(const HandleData& handle, std::string_view name);

bool declares_resource(std::string_view op);
/// Looks into the bodies of control flow.
bool declares_resources(const Graph& graph);

/// Renames the resources that `graph` declares, at any depth, as if they were inputs that follow
/// `inputs`, and returns their declarations. One that is also among `inputs` gets that one's name.
/// `owner` tells the graph's private tables from those of other graphs.
std::vector<DeclarationPtr> number_declarations(Graph& graph, std::span<const HandleDataPtr> inputs,
                                                std::string_view owner);

}  // namespace troupe
