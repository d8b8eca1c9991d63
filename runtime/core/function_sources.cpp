#include "runtime/core/function_sources.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "actors/eager/function_def.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/inliner.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/graphdef/graph_import.hpp"
#include "runtime/formats/graphdef/implementations.hpp"

namespace troupe {
namespace {

/// Maps are written in the order of their keys.
std::string ordered_bytes(const google::protobuf::MessageLite& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&output);
  }
  return bytes;
}

std::string canonical_bytes(schema::Function function) {
  std::multiset<std::string> nodes;
  for (const schema::Node& node : nodes_of(function)) nodes.insert(ordered_bytes(node));
  function.mutable_encoded_nodes()->Assign(nodes.begin(), nodes.end());
  schema::Function known;
  // Unknown fields hold hints about the arguments, in maps whose order is arbitrary.
  known.mutable_signature()->Swap(function.mutable_signature());
  known.mutable_encoded_nodes()->Swap(function.mutable_encoded_nodes());
  known.mutable_results()->swap(*function.mutable_results());
  known.mutable_control_results()->swap(*function.mutable_control_results());
  known.mutable_annotations()->swap(*function.mutable_annotations());
  return ordered_bytes(known);
}

/// The values of a function's own attributes: those of the call, or else their defaults.
class Placeholders {
 public:
  Placeholders(const schema::OpDef& signature, const Attributes& given) {
    for (const schema::OpDef::AttributeSpec& spec : signature.attributes()) {
      if (const Attribute* value = given.find(spec.name())) {
        encode_attributes({{spec.name(), *value}}, values_);
      } else if (spec.has_default_value()) {
        values_[spec.name()] = spec.default_value();
      }
    }
  }

  const schema::Attribute& operator[](const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail(Code::not_found, "its attribute '{}' has no value", name);
    return found->second;
  }

 private:
  EncodedAttributes values_;
};

/// `placeholders` is null for a function that another one calls.
void substitute(SourceNodes& nodes, const Placeholders* placeholders) {
  for (schema::Node& node : nodes) {
    for (auto& [name, value] : *node.mutable_attributes()) {
      if (value.value_case() != schema::Attribute::kPlaceholder) continue;
      if (placeholders == nullptr) {
        fail(Code::unimplemented,
             "it has the attribute placeholder '{}', and so can only be called directly",
             value.placeholder());
      }
      value = (*placeholders)[value.placeholder()];
    }
  }
}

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

/// Imports the functions of a library as an Inliner asks for them.
class LibraryImporter {
 public:
  LibraryImporter(const FunctionLibrary::Entries& library, FunctionLibrary::Names& uses)
      : library_(&library), uses_(&uses) {
    for (const auto& [name, entry] : library) {
      inliner_.add(name, [this, &callee = name] { return body_of(callee, nullptr); });
      auto& outputs = outputs_[name];
      if (!entry.source) {
        // A traced function's outputs are one list, as those of PartitionedCall are.
        outputs["output"] = 0;
        continue;
      }
      for (int position = 0; const auto& output : entry.source->signature().output()) {
        outputs[output.name()] = position++;
      }
      if (entry.source->annotations().contains("api_implements")) {
        *alternatives_.mutable_library()->add_function() = *entry.source;
      }
    }
  }

  Graph run(const std::string& name, const Placeholders& placeholders) {
    return inliner_.inline_calls(body_of(name, &placeholders));
  }

 private:
  Graph body_of(const std::string& name, const Placeholders* placeholders) {
    uses_->insert(name);
    const FunctionLibrary::Entry& entry = library_->at(name);
    if (!entry.source) {
      if (entry.definition->captures.empty()) return entry.definition->graph;
      fail(Code::unimplemented, "it has captured variables, so no FunctionDef can call it");
    }
    const schema::Function& function = CpuImplementations(alternatives_).of(*entry.source);
    uses_->insert(function.signature().name());
    require_no_lists(function.signature());
    SourceNodes nodes = nodes_of(function);
    substitute(nodes, placeholders);
    return import_function(function, nodes, outputs_);
  }

  const FunctionLibrary::Entries* library_;
  FunctionLibrary::Names* uses_;
  FunctionOutputs outputs_;
  /// Holds the functions that may stand in for each other.
  schema::Graph alternatives_;
  Inliner inliner_;
};

}  // namespace

bool is_same_function(const schema::Function& one, const schema::Function& other) {
  return canonical_bytes(one) == canonical_bytes(other);
}

ImportedFunction import_from(const FunctionLibrary::Entries& library, const std::string& name,
                             const Attributes& attributes, FunctionLibrary::Names& uses) {
  const auto found = library.find(name);
  if (found == library.end() || !found->second.source) {
    fail(Code::not_found, "function '{}' has just been removed", name);
  }
  const schema::OpDef& signature = found->second.source->signature();
  return with_context(fmt::format("function '{}'", name), [&] {
    const Placeholders placeholders(signature, attributes);
    ImportedFunction imported{LibraryImporter(library, uses).run(name, placeholders)};
    require_callees(imported.graph);
    for (const schema::OpDef::Argument& input : signature.input()) {
      imported.input_dtypes.push_back(static_cast<DType>(
          input.type_attr().empty() ? input.dtype() : placeholders[input.type_attr()].dtype()));
    }
    return imported;
  });
}

}  // namespace troupe
