#pragma once

#include "devices/ops/schema/registry.hpp"
#include "troupe/custom_op.hpp"
#include "troupe/status.hpp"

// The ops that the application has registered.
namespace troupe {

/// Adds internal ops that only this library's own graphs may hold: no model or client can name
/// them. Each schema names one op, which starts with an underscore.
void register_internal_ops(const OpRegistrations& ops);

/// Null if there is none of that name.
const OpDefinition* find_custom_op(std::string_view name);
/// `operation` must be of the family `custom`.
const CustomOp& custom_op_of(const Operation& operation);
/// Whether it is a custom op without a shape rule.
bool sets_own_outputs(const OpDefinition& definition);
/// Throws Unimplemented unless a custom op may have an output of `dtype`.
void require_custom_output(DType dtype);

/// While it lives, the ops that this thread registers are held back, and so is the first error. A
/// library's static initialiser cannot throw without ending the process.
class DeferredRegistrations {
 public:
  DeferredRegistrations();
  DeferredRegistrations(const DeferredRegistrations&) = delete;
  DeferredRegistrations& operator=(const DeferredRegistrations&) = delete;
  ~DeferredRegistrations();

  void add(CustomOp&& op, int abi_version, std::size_t op_size);
  /// Adds all of the ops and returns their names, or throws and adds none.
  std::vector<std::string> commit();

 private:
  DeferredRegistrations* outer_;
  std::vector<CustomOp> ops_;
  Status status_;
};

}  // namespace troupe
