#include "troupe/model.hpp"

#include "actors/eager/dispatcher.hpp"
#include "actors/eager/resources.hpp"
#include "devices/plan/execute/loaded_module.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/model/model_instance.hpp"
#include "runtime/model/saved_model_contents.hpp"

namespace troupe {

Model::Model(const Context& context, const SavedModel& saved, std::string_view device,
             Timeout timeout)
    : saved_(saved),
      instance_(std::make_shared<ModelInstance>(Access::context(context), saved.contents_->module,
                                                DeviceName::parse(device),
                                                deadline_after(timeout))) {}

Function Model::signature(std::string_view name) const {
  const Signature& signature = saved_.signature(name);
  if (!signature.status.ok()) throw Error(signature.status);
  return {instance_, std::make_shared<const Signature>(signature)};
}

GraphFunction Model::graph_function(std::string_view name) const {
  const std::string checked = signature(name).signature().name;
  const Graph& graph = saved_.contents_->module.functions.at(checked);
  Rewriter rewriter(graph);
  std::vector<HandleDataPtr> captures;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    if (graph.nodes[i].op != "VarHandleOp") {
      rewriter.emit(i, rewriter.translated(i));
      continue;
    }
    const std::string variable = variable_name(graph.nodes[i]);
    captures.push_back(instance_->variable(variable));
    rewriter.replace(i, {rewriter.target().add_parameter(variable)});
  }
  Graph body = rewriter.finish();
  // A declaration that is left would find a resource of the context, and not the model's.
  for_each_node(body, [&](const GraphNode& node) {
    if (!declares_resource(node.op) || node.op.starts_with("Anonymous")) return;
    fail(Code::unimplemented, "signature '{}' uses {}, and so can only be called as a signature",
         checked, describe(node));
  });
  const auto& context = instance_->context();
  return Access::function(context,
                          std::make_shared<const FunctionDef>(checked, std::move(body), captures,
                                                              context->dispatcher().cache()));
}

NamedTensors Model::variables(Timeout timeout) const {
  return instance_->variables(deadline_after(timeout));
}

}  // namespace troupe
