#pragma once

#include "devices/plan/execute/loaded_module.hpp"
#include "runtime/core/context_impl.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// A module that has been loaded on one device, in this process or on a node.
class ModelInstance {
 public:
  ModelInstance(ContextImplPtr context, const Module& module, const DeviceName& device,
                TimePoint deadline);

  const ContextImplPtr& context() const { return context_; }
  /// Null for a module in this process.
  RemoteTaskPtr task() const { return remote_ ? remote_->task : nullptr; }

  /// Throws why the function cannot run, if it cannot.
  const FunctionDefPtr& function(const std::string& name) const;
  HandleDataPtr variable(const std::string& name) const;
  VariableValues variables(TimePoint deadline) const;

 private:
  ContextImplPtr context_;
  /// Either `local_` and `device_` are set, or `remote_` is.
  std::optional<LoadedModule> local_;
  Device* device_ = nullptr;
  RemoteRefPtr remote_;
  std::map<std::string, std::variant<Status, FunctionDefPtr>> functions_;
};

/// A call of a signature, which is a function whose inputs and outputs have names.
class SignatureCall {
 public:
  /// Throws as `inputs_in_order` does.
  SignatureCall(const ModelInstance& model, const Signature& signature, const NamedTensors& inputs,
                const ResolvedOptions& options);
  SignatureCall(const SignatureCall&) = delete;
  SignatureCall& operator=(const SignatureCall&) = delete;

  HandleDataList inputs;
  HandleDataList outputs;
  EagerOperation operation;
};

/// Converts the inputs' dtypes. Throws InvalidArgument for a wrong name, dtype or shape.
HandleDataList inputs_in_order(const Signature& signature, const NamedTensors& inputs);
/// The outputs of a signature's call that has succeeded.
NamedTensors outputs_by_name(const Signature& signature, const HandleDataList& outputs);

}  // namespace troupe
