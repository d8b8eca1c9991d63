#pragma once

#include <set>

#include "actors/support/worker_env.hpp"
#include "devices/plan/execute/loaded_module.hpp"
#include "messages/protocols/job_messages.hpp"

namespace troupe {

/// One worker's copy of a job's functions and variables. Its plans last for as long as it does,
/// whichever values it is given. One thread at a time may use it, and no step may run meanwhile.
class Replica {
 public:
  /// Throws if the step cannot run on the device. Unless `is_trusted`, it refuses internal ops.
  Replica(const job::Load& load, const WorkerEnv& env, bool is_trusted);

  bool is_on_host() const { return placement_.target->is_host(); }
  const job::FunctionSpec& train_spec() const { return train_spec_; }
  const job::FunctionSpec& evaluate_spec() const { return evaluate_spec_; }
  const std::shared_ptr<BoundFunction>& train() const { return train_; }
  /// Binds `evaluate` to copies of the variables, which it therefore cannot change.
  std::shared_ptr<BoundFunction> bind_evaluate() const;

  /// In host memory. With `only_written`, it leaves out the variables that no step changes.
  TensorsByName values(bool only_written) const;
  /// A SHA-256 of the variables, without those that Troupe has added.
  std::string digest() const;
  void restore(const TensorsByName& values);
  /// The size of the variables that steps change, as of the last `restore`.
  std::size_t written_bytes() const { return written_bytes_; }

 private:
  bool is_written(const std::string& variable) const;

  job::FunctionSpec train_spec_;
  job::FunctionSpec evaluate_spec_;
  Placement placement_;
  Module evaluation_;
  std::optional<LoadedModule> loaded_;
  std::shared_ptr<BoundFunction> train_;
  std::set<VariableStoragePtr> written_;
  std::size_t written_bytes_ = 0;
};

/// A function's inputs, in its order. Throws if one is missing, or has rows that it cannot take.
std::vector<Tensor> arguments_of(const job::FunctionSpec& function, const TensorsByName& inputs);
TensorsByName outputs_of(const job::FunctionSpec& function, std::vector<Tensor> outputs);

}  // namespace troupe
