// Tracing, and a context's library of functions.

#include "actors/calls/requests.hpp"
#include "actors/eager/dispatcher.hpp"
#include "actors/rpc/cluster.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/eager/trace.hpp"

namespace troupe {

GraphFunction Context::trace(std::string name, int inputs, const Body& body) const {
  require(!name.empty(), "a function needs a name");
  Trace trace(inputs);
  trace.run(context_, ScopeFrame::current(*context_), body);
  return Access::function(context_, std::make_shared<const FunctionDef>(
                                        std::move(name), std::move(trace.graph()), trace.captures(),
                                        context_->dispatcher().cache()));
}

void Context::add_function(const GraphFunction& function) {
  require(Access::context(function) == context_, "function '{}' belongs to another context",
          function.name());
  const FunctionDefPtr& definition = Access::definition(function);
  if (!context_->functions().add(definition)) return;
  try {
    for (const RemoteTaskPtr& task : context_->cluster().tasks()) {
      if (!task->is_lost()) {
        const ResolvedOptions& options = ScopeFrame::current(*context_);
        register_function(task, *definition,
                          new_context(deadline_after(options.timeout), options.stop));
      }
    }
  } catch (...) {
    remove_function(definition->name);
    throw;
  }
}

std::string Context::import_function(std::string_view function_def) {
  schema::Function function;
  parse_message(function_def, function, "the FunctionDef");
  std::string name = function.signature().name();
  context_->functions().add(std::move(function));
  return name;
}

std::vector<std::string> Context::import_functions(std::string_view library) {
  schema::Graph::Library parsed;
  parse_message(library, parsed, "the FunctionDefLibrary");
  std::vector<std::string> names;
  std::vector<FunctionLibrary::Source> sources;
  for (schema::Function& function : *parsed.mutable_function()) {
    names.push_back(function.signature().name());
    sources.push_back(std::make_shared<const schema::Function>(std::move(function)));
  }
  context_->functions().add(sources);
  return names;
}

void Context::remove_function(std::string_view name) {
  context_->functions().remove(name);
}

std::optional<GraphFunction> Context::find_function(std::string_view name) const {
  FunctionDefPtr definition = context_->functions().find(name);
  if (!definition) return {};
  return Access::function(context_, std::move(definition));
}

std::vector<std::string> Context::function_names() const {
  return context_->functions().names();
}

OpSignature Context::signature_of(std::string_view name) const {
  if (const OpDefinition* op = name.starts_with('_') ? nullptr : find_op(name)) {
    OpSignature signature{.inputs = op->fixed_inputs,
                          .outputs = op->fixed_outputs,
                          .has_side_effects = op->has_side_effects};
    for (const OpSchema::AttributeSpec& attribute : op->attributes) {
      const char initial = attribute.name[0];
      if (initial < 'A' || initial > 'Z') signature.attributes.push_back(attribute.name);
    }
    return signature;
  }
  if (const FunctionLibrary::Source source = context_->functions().source(name)) {
    const schema::OpDef& declared = source->signature();
    OpSignature signature{.inputs = declared.input_size(),
                          .outputs = declared.output_size(),
                          .is_function = true,
                          .has_side_effects = declared.is_stateful()};
    for (const auto& attribute : declared.attributes()) {
      signature.attributes.push_back(attribute.name());
    }
    return signature;
  }
  const FunctionDefPtr function = context_->functions().find(name);
  if (!function) fail(Code::not_found, "there is no op or function '{}'", name);
  return {.inputs = function->inputs(),
          .outputs = static_cast<int>(function->graph.results.size()),
          .is_function = true,
          .has_side_effects = function->has_side_effects};
}

}  // namespace troupe
