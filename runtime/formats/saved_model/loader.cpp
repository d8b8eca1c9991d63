#include "runtime/formats/saved_model/loader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/core/writable_buffer.hpp"
#include "devices/ops/schema/refusal.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/graphdef/function_importer.hpp"
#include "runtime/formats/saved_model/assets.hpp"
#include "runtime/formats/saved_model/initialiser.hpp"
#include "runtime/formats/saved_model/meta_graph.hpp"
#include "runtime/formats/saved_model/restore.hpp"
#include "runtime/formats/saved_model/signatures.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// The nodes that TensorFlow would run after restoring.
std::vector<std::string> init_ops(const schema::MetaGraph& model) {
  std::vector<std::string> nodes;
  if (const auto found = model.signatures().find(std::string(init_signature));
      found != model.signatures().end()) {
    for (const auto& [key, output] : found->second.outputs()) nodes.push_back(output.name());
  }
  for (const char* collection : {"saved_model_main_op", "legacy_init_op", "table_initializer"}) {
    const auto found = model.collections().find(collection);
    if (!nodes.empty() || found == model.collections().end()) continue;
    nodes.assign(found->second.nodes().names().begin(), found->second.nodes().names().end());
  }
  return nodes;
}

class Loader {
 public:
  Loader(const fs::path& path, const ModelFile& file)
      : path_(path),
        file_(&file),
        index_(model().graph()),
        library_(model().graph(), [this](const schema::Node& node) { budget_.spend_on(node); }) {
    loaded_.folder = fs::absolute(path);
    budget_.add_file(file.bytes);
  }

  InitialState initial_state() {
    restore();
    std::map<std::string, std::weak_ptr<Buffer>> read;
    for (const auto& [name, value] : initialiser_.values()) {
      if (loaded_.checkpoint_keys.contains(name)) read[name] = Buffer::shared(value);
    }
    initialise();
    initialiser_ = {};
    take_values_of_copies([](const std::string& /*copy*/) { return true; });
    // What is still as it was read needs no copy before some of its rows are first updated.
    for (auto& [name, value] : loaded_.module.variables) {
      if (Buffer::has_holders(value, 1) && read[name].lock() == Buffer::shared(value)) {
        value = WritableBuffer::adopt(std::move(value));
      }
    }
    return {std::move(loaded_.module.variables), std::move(init_errors_)};
  }

  LoadedModel load(const Endpoints* endpoints) {
    std::vector<SignatureTensors> signatures =
        endpoints != nullptr ? std::vector{signature_between(*endpoints, model(), index_)}
        : file_->is_graph_def
            ? std::vector{signature_between({index_.placeholders()}, model(), index_)}
            : declared_signatures(model(), index_);
    if (!file_->is_graph_def) {
      restore();
      initialise();
    }
    for (SignatureTensors& tensors : signatures) {
      Signature& signature = tensors.signature;
      signature.status = catch_status([&] {
        with_context(file_->is_graph_def ? path_.string() : "signature '" + signature.name + "'",
                     [&] { loaded_.module.functions.emplace(signature.name, import(tensors)); });
      });
      loaded_.signatures.push_back(std::move(signature));
    }
    std::set<std::string> used;
    for (const auto& [name, graph] : loaded_.module.functions) used.merge(handle_names(graph));
    take_values_of_copies([&](const std::string& copy) { return used.contains(copy); });
    return std::move(loaded_);
  }

 private:
  const schema::MetaGraph& model() const { return file_->meta_graph; }

  Graph inlined(const Subgraph& subgraph) {
    for (const schema::Node* node : index_.reached(subgraph)) budget_.spend_on(*node);
    return library_.inline_calls(import_subgraph(model().graph(), subgraph));
  }

  /// The graph of `targets`, with the paths of the assets and of `files` as constants.
  Graph with_paths(std::vector<std::string> targets, std::map<std::string, std::string> files) {
    files.merge(asset_paths(model(), loaded_.folder));
    Subgraph subgraph{.targets = std::move(targets)};
    Graph graph;
    std::vector<Value> paths;
    for (const auto& [tensor, path] : files) {
      if (index_.find(tensor) == nullptr) continue;
      subgraph.feeds.push_back(tensor);
      paths.push_back(graph.add_constant(tensor, Tensor::scalar(path)));
    }
    const Status status = catch_status([&] { splice(inlined(subgraph), paths, graph); });
    if (status.ok()) return graph;
    if (status.code != Code::unimplemented) throw Error(status);
    Graph handles;
    for (const schema::Node* node : index_.reached(subgraph)) {
      if (GraphNode bare = handle_node_of(*node); is_handle(bare)) handles.add(std::move(bare));
    }
    init_errors_.add(handles, status);
    return {};
  }

  Graph with_assets(Graph graph) {
    return with_asset_contents(std::move(graph), loaded_.module.variables, loaded_.folder, budget_);
  }

  void run(const Graph& part) {
    init_errors_.require_none_in(part);
    require_supported(part);
    initialiser_.run(with_assets(part));
  }

  /// A damaged checkpoint fails the load. An unsupported op fails only the signatures that depend
  /// on it.
  void restore() {
    const fs::path prefix = path_ / "variables" / "variables";
    Restorer restorer(prefix, budget_);
    const auto& saver = model().saver();
    const Graph graph =
        saver.restore_op().empty()
            ? restorer.restore_by_name(model().graph())
            : with_context(file_->path.string(), [&] {
                return split_restores(
                    with_paths({saver.restore_op()}, {{saver.filename_tensor(), prefix.string()}}));
              });
    for (Graph& part : independent_parts(graph)) {
      const Status status = catch_status([&] {
        restorer.fill(part);
        run(part);
      });
      if (status.ok()) continue;
      if (status.code != Code::unimplemented) throw Error(status);
      init_errors_.add(part, status);
    }
    for (const auto& [name, value] : initialiser_.values()) {
      if (const auto key = restorer.keys().find(name); key != restorer.keys().end()) {
        loaded_.checkpoint_keys.insert(*key);
      } else {
        loaded_.unsavable.insert(name);
      }
    }
  }

  void initialise() {
    const Graph graph =
        with_context(file_->path.string(), [&] { return with_paths(init_ops(model()), {}); });
    for (const Graph& part : independent_parts(graph)) {
      if (const Status status = catch_status([&] { run(part); }); !status.ok())
        init_errors_.add(part, status);
    }
    loaded_.module.variables = initialiser_.values();
  }

  void take_values_of_copies(FunctionRef<bool(const std::string&)> is_used) {
    VariableValues& values = loaded_.module.variables;
    // In reverse, because a copy can have a copy.
    const std::vector<VariableCopy> copies = saved_copies(model(), index_);
    for (const auto& [copy, original] : std::vector(copies.rbegin(), copies.rend())) {
      if (!values.contains(copy) || !values.emplace(original, values[copy]).second) continue;
      if (auto key = loaded_.checkpoint_keys.extract(copy)) {
        loaded_.checkpoint_keys[original] = key.mapped();
      }
      if (!is_used(copy)) values.erase(copy);
    }
  }

  Graph import(SignatureTensors& tensors) {
    Graph graph = inlined(tensors.subgraph);
    std::set<std::string> ops;
    for_each_node(graph, [&](const GraphNode& node) {
      if (node.op != parameter_op) ops.insert(node.op);
    });
    tensors.signature.ops.assign(ops.begin(), ops.end());
    std::set<std::string> unsupported = init_errors_.unsupported_for(graph);
    for (const TensorSpec& input : tensors.signature.inputs) {
      list_if_unsupported(input.dtype, unsupported);
    }
    tensors.signature.unsupported.assign(unsupported.begin(), unsupported.end());
    if (!unsupported.empty()) refuse_unsupported(tensors.signature.unsupported);
    init_errors_.require_none_in(graph);
    graph = with_assets(std::move(graph));
    functionalize(graph).variables.require_none_returned();
    return graph;
  }

  fs::path path_;
  const ModelFile* file_;
  GraphDefIndex index_;
  LoadBudget budget_;
  FunctionImporter library_;
  Initialiser initialiser_;
  InitErrors init_errors_;
  LoadedModel loaded_;
};

}  // namespace

LoadedModel load_model(const fs::path& path, const std::vector<std::string>& tags,
                       const Endpoints* endpoints) {
  const ModelFile file = read_model_file(path, tags);
  return Loader(path, file).load(endpoints);
}

InitialState load_initial_state(const fs::path& folder, const ModelFile& file) {
  return Loader(folder, file).initial_state();
}

}  // namespace troupe
