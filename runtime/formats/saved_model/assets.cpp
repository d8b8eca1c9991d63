#include "runtime/formats/saved_model/assets.hpp"

#include <algorithm>

#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "runtime/formats/saved_model/meta_graph.hpp"
#include "runtime/formats/saved_model/restore.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

bool stays_inside(const fs::path& relative) {
  const fs::path normal = relative.lexically_normal();
  return !normal.empty() && normal.is_relative() && *normal.begin() != "..";
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) {
    errno = error.value();
    fail_with_errno("open it");
  }
  return real;
}

/// Follows a path from its constant through identities and variables, which is how exporters pass
/// it.
class PathTracer {
 public:
  PathTracer(const Graph& graph, const VariableValues& variables) : graph_(&graph) {
    for (const auto& [name, value] : variables) variables_[name] = &value;
  }

  /// Nodes must come in order.
  void visit(int index) {
    const GraphNode& node = graph_->nodes[index];
    if (const auto variable = assigned_variable(*graph_, node)) {
      variables_[*variable] = value_of(node.inputs[1]);
    } else if (node.op == "ReadVariableOp" && node.inputs.size() == 1) {
      reads_[index] = value_of(node.inputs[0]);
    }
  }

  /// Null if the value is computed at run time.
  const Tensor* value_of(Value value) {
    const Value source = skip_identities(*graph_, value);
    if (is_handle(graph_->nodes[source.node])) {
      return variables_[variable_name(graph_->nodes[source.node])];
    }
    return reads_.contains(source.node) ? reads_[source.node] : graph_->constant(source);
  }

 private:
  const Graph* graph_;
  std::map<std::string, const Tensor*> variables_;
  std::map<int, const Tensor*> reads_;
};

bool fills_from_file(const GraphNode& node) {
  return node.op.starts_with("InitializeTableFromTextFile") && node.inputs.size() == 2;
}

Tensor read_asset(const Tensor* path, const fs::path& folder) {
  if (path == nullptr) fail(Code::unimplemented, "the name of its file is computed");
  require(path->shape().elements() == 1, "the name of its file has shape {}", path->shape());
  const fs::path file = path->values<std::string>()[0];
  const fs::path name = file.lexically_relative(folder);
  if (!stays_inside(name)) {
    fail(Code::permission_denied, "{} is not one of the model's assets", file.string());
  }
  return Tensor::build(DType::string, {}, [&](void* memory) {
    *static_cast<std::string*>(memory) = read_model_part(folder, name);
  });
}

}  // namespace

std::string read_model_part(const fs::path& folder, const fs::path& name) {
  return with_context((folder / name).string(), [&] {
    const fs::path real = real_path(folder / name);
    // A download cache links all files into one store, and a build system into a tree like this.
    const fs::path store = real_path(graph_file_in(folder)).parent_path();
    if (!stays_inside(real.lexically_relative(real_path(folder))) && real.parent_path() != store &&
        real != store / name) {
      fail(Code::permission_denied, "it leads out of the model's folder");
    }
    return read_whole(real);
  });
}

std::map<std::string, std::string> asset_paths(const schema::MetaGraph& model,
                                               const fs::path& folder) {
  std::map<std::string, std::string> paths;
  const auto add = [&](const schema::Asset& asset) {
    paths.try_emplace(asset.tensor().name(), (folder / "assets" / asset.filename()).string());
  };
  for (const schema::Asset& asset : model.assets()) add(asset);
  const auto listed = model.collections().find("saved_model_assets");
  if (listed == model.collections().end()) return paths;
  for (const auto& any : listed->second.messages().value()) {
    schema::Asset asset;
    parse_message(any.value(), asset, "the list of assets");
    add(asset);
  }
  return paths;
}

Graph with_asset_contents(Graph graph, const VariableValues& variables, const fs::path& folder,
                          LoadBudget& budget) {
  if (std::ranges::none_of(graph.nodes, fills_from_file)) return graph;
  Rewriter rewriter(graph);
  PathTracer tracer(graph, variables);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    tracer.visit(i);
    GraphNode node = rewriter.translated(i);
    if (fills_from_file(node)) {
      const Tensor contents = with_context(describe(node), [&] {
        Tensor text = read_asset(tracer.value_of(graph.nodes[i].inputs[1]), folder);
        budget.spend(text.values<std::string>()[0].size());
        return text;
      });
      node.op = table_text_op;
      node.inputs[1] = rewriter.target().add_constant(node.name, contents);
    }
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace troupe
