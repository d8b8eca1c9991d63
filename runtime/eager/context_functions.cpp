// Tracing, and a context's library of functions.

#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/eager/trace.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/errands.hpp"

namespace troupe {

GraphFunction Context::trace(std::string name, int inputs, const Body& body) const {
  require(!name.empty(), "a function needs a name");
  Trace trace(inputs);
  trace.run(core_, Frame::current(*core_), body);
  return Internals::function(
      core_, std::make_shared<const Definition>(std::move(name), std::move(trace.graph()),
                                                trace.captures(), core_->dispatcher()->cache()));
}

void Context::add_function(const GraphFunction& function) {
  require(Internals::core(function) == core_, "function '{}' belongs to another context",
          function.name());
  const DefinitionPtr& definition = Internals::definition(function);
  if (!core_->functions().add(definition)) return;
  try {
    for (const PeerPtr& peer : core_->cluster()->peers()) {
      if (!peer->lost()->has_tripped()) define(peer, *definition, Frame::current(*core_));
    }
  } catch (...) {
    remove_function(definition->name);
    throw;
  }
}

void Context::remove_function(std::string_view name) {
  if (const DefinitionPtr removed = core_->functions().remove(name)) {
    core_->dispatcher()->cache()->drop_function(removed->id);
    removed->twins.clear();
    removed->cuts.clear();
  }
}

std::optional<GraphFunction> Context::find_function(std::string_view name) const {
  DefinitionPtr definition = core_->functions().find(name);
  if (!definition) return {};
  return Internals::function(core_, std::move(definition));
}

std::vector<std::string> Context::function_names() const {
  return core_->functions().names();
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
  const DefinitionPtr function = core_->functions().find(name);
  if (!function) fail(Code::not_found, "there is no op or function '{}'", name);
  return {.inputs = function->inputs(),
          .outputs = static_cast<int>(function->graph.results.size()),
          .is_function = true,
          .has_side_effects = function->has_side_effects};
}

}  // namespace troupe
