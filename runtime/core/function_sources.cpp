#include "runtime/core/function_sources.hpp"

#include "actors/eager/function_def.hpp"
#include "actors/eager/resources.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/schema_parser.hpp"
#include "devices/plan/passes/inliner.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/graphdef/graph_import.hpp"
#include "runtime/formats/graphdef/implementations.hpp"

namespace troupe {
namespace {

std::string function_identity(schema::Function function) {
  std::multiset<std::string> nodes;
  for (const schema::Node& node : nodes_of(function)) nodes.insert(canonical_bytes(node));
  function.mutable_encoded_nodes()->Assign(nodes.begin(), nodes.end());
  schema::Function known;
  // Unknown fields hold hints about the arguments, in maps whose order is arbitrary.
  known.mutable_signature()->Swap(function.mutable_signature());
  known.mutable_encoded_nodes()->Swap(function.mutable_encoded_nodes());
  known.mutable_results()->swap(*function.mutable_results());
  known.mutable_control_results()->swap(*function.mutable_control_results());
  known.mutable_annotations()->swap(*function.mutable_annotations());
  return canonical_bytes(known);
}

std::vector<schema::Attribute::Function*> functions_in(schema::Attribute& value) {
  if (value.has_function()) return {value.mutable_function()};
  if (!value.has_list()) return {};
  auto& listed = *value.mutable_list()->mutable_functions();
  return {listed.pointer_begin(), listed.pointer_end()};
}

/// The values of a function's own attributes: those of the call, or else their defaults.
class Placeholders {
 public:
  Placeholders(const schema::OpDef& signature, const EncodedAttributes& given) {
    for (const schema::OpDef::AttributeSpec& spec : signature.attributes()) {
      if (const auto found = given.find(spec.name()); found != given.end()) {
        values()[spec.name()] = found->second;
      } else if (spec.has_default_value()) {
        values()[spec.name()] = spec.default_value();
      }
    }
  }

  const schema::Attribute& operator[](const std::string& name) const {
    const auto found = holder_.attributes().find(name);
    if (found == holder_.attributes().end()) {
      fail(Code::not_found, "its attribute '{}' has no value", name);
    }
    return found->second;
  }

  /// Equal for equal values, and empty if there are none.
  std::string key() const { return canonical_bytes(holder_); }

  void substitute(EncodedAttributes& attributes) const {
    for (auto& [name, value] : attributes) {
      if (value.value_case() == schema::Attribute::kPlaceholder) {
        value = (*this)[value.placeholder()];
        continue;
      }
      for (auto* function : functions_in(value)) substitute(*function->mutable_attributes());
    }
  }

 private:
  EncodedAttributes& values() { return *holder_.mutable_attributes(); }

  schema::Attribute::Function holder_;
};

void require_no_lists(const schema::OpDef& signature) {
  for (const auto* arguments : {&signature.input(), &signature.output()}) {
    for (const schema::OpDef::Argument& argument : *arguments) {
      if (argument.number_attr().empty() && argument.type_list_attr().empty()) continue;
      fail(Code::unimplemented, "its argument '{}' is a list", argument.name());
    }
  }
}

/// An op's name is capitalised, so a node with any other calls a function that is missing.
void require_callees(const Graph& graph) {
  for_each_node(graph, [](const GraphNode& node) {
    const bool may_be_op = !node.op.empty() && node.op[0] >= 'A' && node.op[0] <= 'Z';
    if (may_be_op || find_op(node.op) != nullptr) return;
    fail(Code::not_found, "there is no op or function '{}'", node.op);
  });
}

/// Neither a resource that it declares nor a variant could follow its users to another device.
bool needs_one_device(const Graph& graph) {
  const auto makes_variants = [](const GraphNode& node) {
    const OpDefinition* op = find_op(node.op);
    if (op == nullptr) return false;
    return node.op.starts_with("TensorArray") || node.op == "StackV2" ||
           std::ranges::count(op->outputs, DType::variant, &OpSchema::ArgumentSpec::dtype) > 0 ||
           std::ranges::any_of(node.attributes.entries(), [](const auto& entry) {
             return std::ranges::count(dtypes_in(entry.second), DType::variant) > 0;
           });
  };
  return declares_resources(graph) || std::ranges::any_of(graph.nodes, makes_variants);
}

/// The nodes of a body run where the op that holds it does.
void clear_devices(Graph& graph, bool includes_top_level) {
  for (GraphNode& node : graph.nodes) {
    if (includes_top_level) node.device.clear();
    edit_bodies(node, [](Graph& body) { clear_devices(body, true); });
  }
}

/// Imports the functions of a library as an Inliner asks for them. It looks up only those that a
/// body names, so that an import takes no longer in a large library.
class LibraryImporter {
 public:
  LibraryImporter(const FunctionLibrary& library, FunctionLibrary::Names& uses)
      : library_(&library), uses_(&uses) {}

  Graph run(const std::string& name, const FunctionLibrary::Source& source,
            const Placeholders& placeholders) {
    return inliner_.inline_calls(body_of(name, {{}, source}, placeholders));
  }

 private:
  /// The inliner's name for the function `name` with these attributes, if the library has that.
  std::string instance_of(const std::string& name, const EncodedAttributes& attributes) {
    const std::optional<FunctionLibrary::Entry> entry = library_->entry(name);
    if (!entry) return name;
    const schema::OpDef& signature =
        entry->source ? entry->source->signature() : schema::OpDef::default_instance();
    const Placeholders placeholders(signature, attributes);
    const std::string key = placeholders.key();
    const auto [found, is_new] = instances_.try_emplace(
        {name, key}, key.empty() ? name : fmt::format("{}<{}>", name, instances_.size()));
    if (!is_new) return found->second;
    inliner_.add(found->second, [=, this] { return body_of(name, *entry, placeholders); });
    auto& outputs = outputs_[found->second];
    // A traced function's outputs are one list, as those of PartitionedCall are.
    if (!entry->source) outputs["output"] = 0;
    for (int position = 0; const auto& output : signature.output()) {
      outputs[output.name()] = position++;
    }
    return found->second;
  }

  void name_instances(schema::Node& node) {
    node.set_op(instance_of(node.op(), node.attributes()));
    for (auto& [name, value] : *node.mutable_attributes()) {
      for (auto* function : functions_in(value)) {
        function->set_name(instance_of(function->name(), function->attributes()));
      }
    }
  }

  const schema::Function& cpu_implementation(const schema::Function& function) {
    constexpr const char* interface = "api_implements";
    if (!function.annotations().contains(interface)) return function;
    if (!alternatives_.has_library()) {
      for (const std::string& name : library_->names()) {
        const FunctionLibrary::Source source = library_->source(name);
        if (!source || !source->annotations().contains(interface)) continue;
        *alternatives_.mutable_library()->add_function() = *source;
      }
    }
    return CpuImplementations(alternatives_).of(function);
  }
  void cpu_implementation(schema::Function&& function) = delete;

  Graph body_of(const std::string& name, const FunctionLibrary::Entry& entry,
                const Placeholders& placeholders) {
    uses_->insert(name);
    if (!entry.source) {
      if (entry.definition->captures.empty()) return entry.definition->graph;
      fail(Code::unimplemented, "it has captured variables, so no FunctionDef can call it");
    }
    const schema::Function& function = cpu_implementation(*entry.source);
    uses_->insert(function.signature().name());
    require_no_lists(function.signature());
    SourceNodes nodes = nodes_of(function);
    for (schema::Node& node : nodes) {
      placeholders.substitute(*node.mutable_attributes());
      name_instances(node);
    }
    return import_function(function, nodes, outputs_, NodeDevices::kept);
  }

  const FunctionLibrary* library_;
  FunctionLibrary::Names* uses_;
  /// By a function's name and the key of its placeholders.
  std::map<std::pair<std::string, std::string>, std::string> instances_;
  FunctionOutputs outputs_;
  /// Holds the functions that may stand in for each other.
  schema::Graph alternatives_;
  Inliner inliner_;
};

}  // namespace

bool is_same_function(const schema::Function& one, const schema::Function& other) {
  return function_identity(one) == function_identity(other);
}

ImportedFunction import_from(const FunctionLibrary& library, const std::string& name,
                             const Attributes& attributes, FunctionLibrary::Names& uses) {
  const FunctionLibrary::Source source = library.source(name);
  if (!source) fail(Code::not_found, "function '{}' has just been removed", name);
  const schema::OpDef& signature = source->signature();
  return with_context(fmt::format("function '{}'", name), [&] {
    EncodedAttributes given;
    for (const schema::OpDef::AttributeSpec& spec : signature.attributes()) {
      const Attribute* value = attributes.find(spec.name());
      if (value != nullptr) encode_attributes({{spec.name(), *value}}, given);
    }
    const Placeholders placeholders(signature, given);
    ImportedFunction imported{LibraryImporter(library, uses).run(name, source, placeholders)};
    require_callees(imported.graph);
    clear_devices(imported.graph, needs_one_device(imported.graph));
    for (const schema::OpDef::Argument& input : signature.input()) {
      imported.input_dtypes.push_back(static_cast<DType>(
          input.type_attr().empty() ? input.dtype() : placeholders[input.type_attr()].dtype()));
    }
    return imported;
  });
}

}  // namespace troupe
