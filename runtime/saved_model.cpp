#include <algorithm>
#include <set>

#include "devices/ops/registry.hpp"
#include "devices/plan/purify.hpp"
#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "runtime/formats/checkpoint.hpp"
#include "runtime/formats/graph_import.hpp"
#include "runtime/formats/meta_graph.hpp"
#include "runtime/formats/restore.hpp"
#include "runtime/function_library.hpp"
#include "runtime/names.hpp"
#include "runtime/saved_model_contents.hpp"

namespace troupe {
namespace {

using TensorInfos = google::protobuf::Map<std::string, schema::TensorInfo>;

constexpr std::string_view init_signature = "__saved_model_init_op";

std::vector<TensorSpec> specs_of(const TensorInfos& infos) {
  std::vector<TensorSpec> specs;
  for (const auto& [name, info] : infos) {
    specs.push_back({name, static_cast<DType>(info.dtype()), decode_partial_shape(info.shape())});
  }
  std::ranges::sort(specs, {}, &TensorSpec::name);
  return specs;
}

std::vector<std::string> tensors_of(const std::vector<TensorSpec>& specs,
                                    const TensorInfos& infos) {
  std::vector<std::string> tensors;
  for (const TensorSpec& spec : specs) {
    tensors.push_back(infos.at(spec.name).name());
    if (tensors.back().empty()) fail(Code::unimplemented, "'{}' is sparse or ragged", spec.name);
  }
  return tensors;
}

class Loader {
 public:
  Loader(const std::filesystem::path& folder, const std::vector<std::string>& tags)
      : folder_(folder), meta_graph_(read_meta_graph(folder, tags)) {
    for (const schema::Function& function : meta_graph_.graph().library().function()) {
      library_.add(function.signature().name(), [&function] { return import_function(function); });
    }
  }

  void load(std::vector<Signature>& signatures, Module& module,
            std::map<std::string, std::string>& checkpoint_keys) {
    restore(module.variables, checkpoint_keys);
    for (const auto& [name, declared] : meta_graph_.signatures()) {
      if (name == init_signature) continue;
      Signature& signature = signatures.emplace_back(
          Signature{name, specs_of(declared.inputs()), specs_of(declared.outputs())});
      signature.status = attempt([&] {
        at("signature '" + signature.name + "'",
           [&] { module.functions.emplace(signature.name, import(signature, declared)); });
      });
    }
    std::ranges::sort(signatures, {}, &Signature::name);
  }

 private:
  Graph inlined(const Subgraph& subgraph) {
    return library_.inline_calls(import_subgraph(meta_graph_.graph(), subgraph));
  }

  std::vector<std::string> initialisers() const {
    std::vector<std::string> nodes;
    for (const auto& [name, signature] : meta_graph_.signatures()) {
      if (name != init_signature) continue;
      for (const auto& [key, output] : signature.outputs()) nodes.push_back(output.name());
    }
    for (const auto& [name, collection] : meta_graph_.collections()) {
      if (name != "saved_model_main_op" && name != "legacy_init_op") continue;
      nodes.insert(nodes.end(), collection.nodes().names().begin(),
                   collection.nodes().names().end());
    }
    return nodes;
  }

  void restore(VariableValues& values, std::map<std::string, std::string>& restored_keys) {
    const auto keys = at((folder_ / "saved_model.pb").string(), [&] {
      for (const std::string& name :
           find_assigned_variables(inlined({.targets = initialisers()}))) {
        unreadable_[name] = {Code::unimplemented, "it is set by the model's init op"};
      }
      const auto& saver = meta_graph_.saver();
      if (saver.restore_op().empty()) return std::map<std::string, std::string>();
      return find_checkpoint_keys(
          inlined({.feeds = {saver.filename_tensor()}, .targets = {saver.restore_op()}}));
    });
    if (keys.empty()) return;
    const Checkpoint checkpoint(folder_ / "variables" / "variables");
    for (const auto& [name, key] : keys) {
      try {
        values.emplace(name, checkpoint.read(key));
        restored_keys.emplace(name, key);
      } catch (const Error& error) {
        // Damage spoils the model. A variable of a kind that Troupe lacks spoils only its readers.
        if (error.code() != Code::unimplemented) throw;
        unreadable_[name] = error.status();
      }
    }
  }

  Graph import(Signature& signature, const schema::Signature& declared) {
    Graph graph = inlined({tensors_of(signature.inputs, declared.inputs()),
                           tensors_of(signature.outputs, declared.outputs())});
    std::set<std::string> ops;
    for_each_node(graph, [&](const GraphNode& node) {
      if (node.op != parameter_op) ops.insert(node.op);
    });
    signature.ops.assign(ops.begin(), ops.end());
    signature.unsupported = find_unsupported(graph);
    require_supported(graph);
    const VariableUse use = purify(graph).variables;
    use.require_none_returned();
    for (const std::string& name : use.reads) {
      if (const auto found = unreadable_.find(name); found != unreadable_.end()) {
        fail(found->second.code, "variable '{}': {}", name, found->second.message);
      }
    }
    return graph;
  }

  std::filesystem::path folder_;
  schema::MetaGraph meta_graph_;
  FunctionLibrary library_;
  std::map<std::string, Status> unreadable_;
};

}  // namespace

SavedModel::SavedModel(const std::filesystem::path& folder, const std::vector<std::string>& tags) {
  auto contents = std::make_shared<Contents>();
  Loader(folder, tags).load(contents->signatures, contents->module, contents->checkpoint_keys);
  contents->folder = std::filesystem::absolute(folder);
  contents_ = std::move(contents);
}

const std::vector<Signature>& SavedModel::signatures() const {
  return contents_->signatures;
}

const Signature& SavedModel::signature(std::string_view name) const {
  const auto found = std::ranges::find(signatures(), name, &Signature::name);
  if (found == signatures().end()) {
    fail(Code::not_found, "there is no signature '{}'; there are: {}", name,
         list_names(signatures()));
  }
  return *found;
}

const NamedTensors& SavedModel::variables() const {
  return contents_->module.variables;
}

SavedModel SavedModel::with_variables(const NamedTensors& values) const {
  auto contents = std::make_shared<Contents>(*contents_);
  contents->module.variables = with_values(variables(), values);
  return SavedModel(std::move(contents));
}

NamedTensors with_values(NamedTensors variables, const NamedTensors& values) {
  for (const auto& [name, value] : values) {
    const auto found = variables.find(name);
    require(found != variables.end(), "the model's checkpoint has no variable '{}'", name);
    require(type_of(value) == type_of(found->second), "variable '{}' is {}, not {}", name,
            to_string(type_of(found->second)), to_string(type_of(value)));
    found->second = value;
  }
  return variables;
}

}  // namespace troupe
