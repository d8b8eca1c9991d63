#include "actors/eager/resources.hpp"

#include "actors/eager/cached_kernel.hpp"
#include "devices/ops/schema/lowering.hpp"
#include "devices/ops/state/tables.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// TensorFlow's shared name for a resource that is not shared.
constexpr std::string_view anonymous_name = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
constexpr std::string_view default_container = "localhost";
// About what a resource without a value takes.
constexpr std::size_t bytes_per_resource = 2048;

HandleDataPtr make_resource(const DeclarationPtr& declaration, Device* device) {
  const auto part = [&] {
    return declaration->is_table ? std::make_shared<VariableStorage>() : nullptr;
  };
  HandleDataPtr handle = HandleData::of_variable(std::make_shared<VariableStorage>(), device);
  handle->resource = std::make_shared<const Resource>(
      declaration, part(), part(),
      MemoryBudget::charge(bytes_per_resource + (3 * declaration->key.size())));
  return handle;
}

bool is_abandoned(const HandleDataPtr& handle) {
  return handle.use_count() == 1 && handle->storage.use_count() == 1 &&
         VariableStorage::read({&handle->storage, 1})[0].value.dtype() == DType::invalid;
}

std::string dtypes_of_table(const Declaration& table) {
  return fmt::format("{} to {}", table.attributes.get<DType>("key_dtype"),
                     table.attributes.get<DType>("value_dtype"));
}

/// The handle that functionalization will make of `node`.
GraphNode lowered_handle(GraphNode node, const Graph& graph) {
  const OpDefinition& op = definition_of(node.op);
  op.check_node(node);
  Graph scratch;
  for (Value& input : node.inputs) {
    const Tensor* value = graph.constant(input);
    input = value != nullptr ? scratch.add_constant("", *value) : scratch.add_parameter("");
  }
  VariableStates states;
  Lowering lowering(std::move(node), scratch, states);
  const Value handle = std::get<LoweringRule>(op.rule)(lowering)[0];
  return scratch.nodes[handle.node];
}

Declaration declaration_of(const GraphNode& node, const Graph& graph, std::string_view owner) {
  const GraphNode handle = lowered_handle(node, graph);
  const auto shared_name = node.attributes.get<std::string>("shared_name", "");
  const bool is_anonymous = node.op.starts_with("Anonymous") || shared_name == anonymous_name;
  Declaration declared{.name = is_anonymous || shared_name.empty() ? node.name : shared_name,
                       .is_table = handle_kind(handle) == HandleKind::table};
  if (declared.is_table) {
    check_table_type(handle.attributes);
    declared.attributes = handle.attributes;
  } else if (is_anonymous && handle.attributes.has("dtype")) {
    // A named variable takes the dtype of its first value instead.
    declared.attributes.set("dtype", handle.attributes.get<DType>("dtype"));
  }
  Fingerprinter type;
  type.add(is_anonymous);
  type.add_attributes(declared.attributes);
  declared.type = type.finish();
  if (is_anonymous) return declared;

  auto container = node.attributes.get<std::string>("container", "");
  if (container.empty()) container = default_container;
  const std::string place = fmt::format("{} {}", container.size(), container);
  if (!declared.is_table) {
    declared.key = fmt::format("variable {} {}", place, shared_name);
  } else if (!shared_name.empty() || node.attributes.get("use_node_name_sharing", false)) {
    declared.key = fmt::format("table {} {}", place, declared.name);
  } else {
    // In TensorFlow, a table without a name belongs to the cached kernel of its node.
    declared.key = fmt::format("private {} {} {} {}", place, declared.type.low, owner, node.name);
  }
  return declared;
}

class DeclarationNumberer {
 public:
  DeclarationNumberer(std::span<const HandleDataPtr> inputs, std::string_view owner)
      : first_(inputs.size()), owner_(owner) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]->resource || inputs[i]->resource->declaration->is_anonymous()) continue;
      names_.emplace(inputs[i]->resource->declaration->key, CachedKernel::variable_name(i));
    }
  }

  void visit(Graph& graph) {
    for (GraphNode& node : graph.nodes) {
      if (declares_resource(node.op)) {
        with_context(describe(node), [&] { rename(node, declaration_of(node, graph, owner_)); });
      }
      edit_bodies(node, [this](Graph& body) { visit(body); });
    }
  }

  std::vector<DeclarationPtr> take() { return std::move(declarations_); }

 private:
  void rename(GraphNode& node, Declaration declared) {
    std::string& name = names_[declared.key];
    if (name.empty() || declared.is_anonymous()) {
      name = fmt::format("{} ({})", CachedKernel::variable_name(first_ + declarations_.size()),
                         declared.name);
      declarations_.push_back(std::make_shared<const Declaration>(std::move(declared)));
    }
    node.attributes.set("container", std::string());
    node.attributes.set("shared_name", name);
  }

  std::size_t first_;
  std::string_view owner_;
  /// By the declarations' keys.
  std::map<std::string, std::string> names_;
  std::vector<DeclarationPtr> declarations_;
};

}  // namespace

HandleDataPtr ResourceManager::declare(const DeclarationPtr& declaration, Device* device) {
  if (declaration->is_anonymous()) return make_resource(declaration, device);
  const std::scoped_lock lock(mutex_);
  if (const auto found = named_.find(declaration->key); found != named_.end()) {
    const Declaration& first = *found->second->resource->declaration;
    if (first.type == declaration->type) return found->second;
    if (!is_abandoned(found->second)) {
      // All named variables have one type, so these are tables.
      require(dtypes_of_table(first) == dtypes_of_table(*declaration), "table '{}' maps {}, not {}",
              first.name, dtypes_of_table(first), dtypes_of_table(*declaration));
      return found->second;
    }
    named_.erase(found);
  }
  if (named_.size() > 2 * size_after_sweep_) sweep();
  return named_.emplace(declaration->key, make_resource(declaration, device)).first->second;
}

void ResourceManager::sweep() {
  std::erase_if(named_, [](const auto& entry) { return is_abandoned(entry.second); });
  size_after_sweep_ = named_.size();
}

void ResourceManager::clear() {
  // The values are freed after the lock has been released.
  std::unordered_map<std::string, HandleDataPtr> dropped;
  const std::scoped_lock lock(mutex_);
  dropped.swap(named_);
}

const VariableStoragePtr& storage_named(const HandleData& handle, std::string_view name) {
  if (!handle.is_table() || name.ends_with(table_parts[0])) return handle.storage;
  return name.ends_with(table_parts[1]) ? handle.resource->table_values
                                        : handle.resource->table_slots;
}

bool declares_resource(std::string_view op) {
  return op == "VarHandleOp" || declares_table(op);
}

bool declares_resources(const Graph& graph) {
  bool is_found = false;
  for_each_node(graph, [&](const GraphNode& node) { is_found |= declares_resource(node.op); });
  return is_found;
}

std::vector<DeclarationPtr> number_declarations(Graph& graph, std::span<const HandleDataPtr> inputs,
                                                std::string_view owner) {
  DeclarationNumberer numberer(inputs, owner);
  numberer.visit(graph);
  return numberer.take();
}

}  // namespace troupe
