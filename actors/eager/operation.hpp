#pragma once

#include "actors/eager/cached_kernel.hpp"
#include "actors/eager/function_def.hpp"
#include "devices/ops/schema/registry.hpp"
#include "troupe/policies.hpp"

namespace troupe {

/// One eager op or function call. It borrows everything.
struct EagerOperation {
  std::string_view name() const { return op != nullptr ? op->name : function->name; }
  /// The input whose dtype the literals take, if there is one.
  std::optional<std::size_t> typed_input() const;
  /// The op as a node without inputs. Throws InvalidArgument for a wrong count of inputs or an
  /// unknown attribute.
  GraphNode node() const;
  bool has_side_effects() const;
  bool is_signature() const {
    return function != nullptr && (function->bound || function->remote_model);
  }
  /// The tasks that it names, apart from that of `device`.
  NamedTasks named_tasks() const;
  /// The task of an op, or of the nodes of a function that name none. A function goes to the task
  /// of `device`, or else to its variables if those are on one task. All else stays in this
  /// process.
  std::string target_task() const;

  /// Either an op with its attributes, or a function, whose captures are its last inputs.
  const OpDefinition* op = nullptr;
  const Attributes* attributes = nullptr;
  const FunctionDef* function = nullptr;
  std::span<const HandleDataPtr> inputs;
  int outputs = 0;
  std::string_view device;
  PlacementPolicy policy = PlacementPolicy::silent;
  bool collects_metadata = false;
  /// It is compiled but not run. Its outputs get their devices and dtypes, and no elements.
  bool is_dry_run = false;
  /// If true, the outputs are brought to this host, and are on no device.
  bool fetches_outputs = false;
  /// False keeps the thread that launches it from computing.
  bool allows_inline = true;
  /// Whether an inexpensive op may change variables without a step. It must be a whole call, with
  /// no parent that could cancel it.
  bool may_write_inline = false;
  /// If set, the inputs must fit this kernel, and the cache is not asked.
  CachedKernelPtr kernel;
};

/// An operation that outlasts its caller's frame.
class OwnedOperation {
 public:
  explicit OwnedOperation(const EagerOperation& operation);
  OwnedOperation(const OwnedOperation&) = delete;
  OwnedOperation& operator=(const OwnedOperation&) = delete;

  const EagerOperation& operator*() const { return operation_; }
  const EagerOperation* operator->() const { return &operation_; }

 private:
  std::shared_ptr<const FunctionDef> function_;
  Attributes attributes_;
  std::string device_;
  HandleDataList inputs_;
  EagerOperation operation_;
};

/// The values of an operation's inputs, which must be ready: literals with their dtypes. Of
/// variables it has only the types. Throws if an input has failed.
class Arguments {
 public:
  explicit Arguments(const EagerOperation& operation);

  std::span<const Tensor* const> values() const { return {values_.data(), values_.size()}; }
  const Tensor& operator[](std::size_t input) const { return *values_[input]; }

 private:
  void resolve(const EagerOperation& operation, std::size_t input);

  boost::container::small_vector<const Tensor*, 4> values_;
  /// Reserved before the first tensor is added, so that pointers to them stay valid.
  std::vector<Tensor> resolved_;
};

}  // namespace troupe
