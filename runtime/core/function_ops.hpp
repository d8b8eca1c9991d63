#pragma once

#include "actors/eager/function_def.hpp"
#include "devices/ops/schema/op_definition.hpp"

// The ops whose attributes name functions: calls, control flow, and XLA's reductions and sorts.
namespace troupe {

bool takes_functions(const OpDefinition& op);

/// The function that does what `op` does on that many inputs. `function_named` throws for a name
/// that it does not know.
FunctionDefPtr function_of_op(const OpDefinition& op, const Attributes& attributes,
                              std::size_t inputs, const std::weak_ptr<KernelCache>& kernels,
                              FunctionRef<FunctionDefPtr(const std::string&)> function_named);

}  // namespace troupe
