#include "runtime/model/model_instance.hpp"

#include "actors/calls/requests.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/list_names.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe {
namespace {

Tensor conform(const Tensor& tensor, const TensorSpec& spec) {
  try {
    Tensor converted = spec.dtype == DType::invalid ? tensor : tensor.converted(spec.dtype);
    require(spec.shape.admits(tensor.shape()), "expected shape {}, got {}", spec.shape,
            tensor.shape());
    return converted;
  } catch (...) {
    rethrow_with_context("input '" + spec.name + "'");
  }
}

}  // namespace

HandleDataList inputs_in_order(const Signature& signature, const NamedTensors& inputs) {
  const auto refuse = [&](std::string_view problem, const std::string& name) {
    fail(Code::invalid_argument, "signature '{}' {} input '{}'; its inputs are: {}", signature.name,
         problem, name, list_names(signature.inputs));
  };
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(signature.inputs, name, &TensorSpec::name) == 0) refuse("has no", name);
  }
  HandleDataList ordered;
  for (const TensorSpec& spec : signature.inputs) {
    const auto found = inputs.find(spec.name);
    if (found == inputs.end()) refuse("needs", spec.name);
    ordered.push_back(HandleData::of_tensor(conform(found->second, spec)));
  }
  return ordered;
}

ModelInstance::ModelInstance(ContextImplPtr context, const Module& module, const DeviceName& device,
                             TimePoint deadline)
    : context_(std::move(context)) {
  if (const RemoteTaskPtr task = context_->cluster().task_of(device)) {
    remote_ = load_model(task, module, device, deadline);
    for (const auto& [name, graph] : module.functions) {
      functions_[name] =
          std::make_shared<const FunctionDef>(name, has_side_effects(graph), remote_);
    }
    return;
  }
  const Placement placement = context_->env().placement(device);
  const LoadedModule& loaded = local_.emplace(module, placement);
  device_ = placement.target.get();
  for (const auto& [name, graph] : module.functions) {
    try {
      functions_[name] = std::make_shared<const FunctionDef>(loaded.function(name));
    } catch (const Error& error) {
      functions_[name] = error.status();
    }
  }
}

const FunctionDefPtr& ModelInstance::function(const std::string& name) const {
  const auto& function = functions_.at(name);
  if (const auto* failure = std::get_if<Status>(&function)) throw Error(*failure);
  return std::get<FunctionDefPtr>(function);
}

HandleDataPtr ModelInstance::variable(const std::string& name) const {
  if (local_) return HandleData::of_variable(local_->variable(name), device_);
  return find_variable(remote_, name, deadline_after(ScopeFrame::current(*context_).timeout));
}

VariableValues ModelInstance::variables(TimePoint deadline) const {
  return local_ ? local_->values() : read_variables(remote_, deadline);
}

SignatureCall::SignatureCall(const ModelInstance& model, const Signature& signature,
                             const NamedTensors& named_inputs, const ResolvedOptions& options)
    : inputs(inputs_in_order(signature, named_inputs)),
      outputs(make_handles(static_cast<int>(signature.outputs.size()))),
      operation{.function = model.function(signature.name).get(),
                .inputs = span_of(inputs),
                .outputs = static_cast<int>(outputs.size()),
                .fetches_outputs = true} {
  model.context()->require_open();
  apply_options(*model.context(), options, operation);
}

NamedTensors outputs_by_name(const Signature& signature, const HandleDataList& outputs) {
  NamedTensors named;
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    named.emplace(signature.outputs[i].name, outputs[i]->value);
  }
  return named;
}

}  // namespace troupe
