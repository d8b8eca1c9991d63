// Loading models, and calling their signatures.

#include <fmt/core.h>

#include <algorithm>

#include "shell/language/evaluator.hpp"
#include "support/specs.hpp"

namespace troupe::cli::shell {
namespace {

/// The inputs in positional order, in which the optional ones come last.
std::vector<TensorSpec> inputs_of(const Signature& signature) {
  std::vector<TensorSpec> inputs = signature.inputs;
  std::ranges::stable_partition(inputs,
                                [](const auto& each) { return !is_group_input(each.name); });
  return inputs;
}

std::map<std::string, TensorHandle> bind_inputs(Evaluator& evaluator, const Signature& signature,
                                                const Call& call) {
  const std::vector<TensorSpec> specs = inputs_of(signature);
  Words names;
  for (const TensorSpec& spec : specs) names.push_back(spec.name);
  // A GraphDef's inputs are called "x:0", which cannot be written as an argument's name.
  Call spelled = call;
  for (Argument& argument : spelled.arguments) {
    if (std::ranges::count(names, argument.name + ":0") > 0) argument.name += ":0";
  }
  const auto arguments =
      spelled.bind(names, names.size() - std::ranges::count_if(names, is_group_input));
  std::map<std::string, TensorHandle> inputs;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const Argument& given = arguments[i] != nullptr ? *arguments[i] : Argument{{std::int64_t{1}}};
    inputs[names[i]] =
        at(given.span, [&] { return evaluator.handle_of(given.value, specs[i].dtype); });
  }
  return inputs;
}

/// One string, or a list of them.
Words strings_of(Evaluator& evaluator, const Argument* given, const Words& fallback = {}) {
  if (given == nullptr) return fallback;
  if (const auto* one = given->value.as<std::string>()) return {*one};
  return std::get<Words>(
      at(given->span, [&] { return attribute_from(evaluator, given->value, "list(string)"); }));
}

}  // namespace

Value load_model(Evaluator& evaluator, Call& call) {
  const auto arguments = call.bind({"path", "tags", "inputs", "outputs"}, 1);
  const std::string path = evaluator.path(*arguments[0]);
  const Words tags = strings_of(evaluator, arguments[1], {"serve"});
  const Endpoints ends{strings_of(evaluator, arguments[2]), strings_of(evaluator, arguments[3])};
  const Context& context = evaluator.session.context;
  const std::string device = context.find_device(evaluator.device()).name;
  return evaluator.session.interruptibly(
      [&context, path, tags, ends, device, limit = evaluator.session.timeout] {
        const bool is_whole = ends.inputs.empty() && ends.outputs.empty();
        const SavedModel saved =
            is_whole ? SavedModel(path, tags) : SavedModel::between(path, ends, tags);
        return Value{std::make_shared<const LoadedModel>(
            LoadedModel{path, device, saved, Model(context, saved, device, limit)})};
      });
}

Value call_signature(Evaluator& evaluator, const ModelSignature& signature, const Call& call) {
  const LoadedModel& owner = *signature.owner;
  const Context& context = evaluator.session.context;
  if (call.is_placed && context.find_device(evaluator.device()).name != owner.device) {
    refuse(call.span, "this model runs where it was loaded, on " + short_device(owner.device),
           fmt::format("write load_model(...) @ {}", evaluator.device()));
  }
  const Function function = owner.model.signature(signature.name);
  const auto inputs = bind_inputs(evaluator, function.signature(), call);
  if (evaluator.is_tracing()) {
    Handles handles;
    for (const auto& [name, handle] : inputs) handles.push_back(handle);
    Outputs outputs{.handles = owner.model.graph_function(signature.name)(handles)};
    for (const TensorSpec& spec : function.signature().outputs) outputs.names.push_back(spec.name);
    return {std::move(outputs)};
  }
  NamedTensors tensors;
  for (const auto& [name, handle] : inputs) tensors[name] = handle.get();
  if (!evaluator.is_async) {
    evaluator.record_work({});
    return {outputs_from(context, function(tensors))};
  }
  const Pending pending = function.enqueue(tensors);
  evaluator.record_work(pending);
  return {pending};
}

Outputs outputs_from(const Context& context, const NamedTensors& tensors) {
  Outputs outputs;
  for (const auto& [name, tensor] : tensors) {
    outputs.names.push_back(name);
    outputs.handles.push_back(context.tensor(tensor, host));
  }
  return outputs;
}

}  // namespace troupe::cli::shell
