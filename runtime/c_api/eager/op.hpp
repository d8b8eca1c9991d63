#pragma once

#include <bitset>

#include "devices/ops/schema/op_definition.hpp"
#include "runtime/c_api/eager/handle.hpp"

namespace troupe::c_api {

/// All of a TFE_Op that TFE_OpReset replaces.
struct OpCall {
  /// Throws NotFound unless `wanted` is an op, or a function of `context`.
  OpCall(TFE_Context& context, std::string_view wanted);

  /// The dtype that an input has given the attribute, or null.
  const DType* find_inferred(std::string_view attribute) const;

  /// One of these two is null.
  const OpDefinition* definition;
  FunctionLibrary::Source function;
  /// It points into one of those, and ends with a null character.
  std::string_view name;
  /// To keep small ops quick, this leaves out the dtypes that single inputs imply, and the values
  /// that equal their defaults.
  Attributes attributes;
  /// By position in the definition, the attributes that have been given a value.
  std::bitset<64> given;
  boost::container::small_vector<HandlePtr, 4> inputs;
  /// The dtype of each of the definition's inputs that has been added, or DType::invalid for a list
  /// without one dtype. These outlast the execution, as inferred attributes do.
  boost::container::small_vector<DType, 4> inferred;
  /// Inference ends at a list whose tensors are added one by one, and with the first execution.
  bool is_inferring = true;
  DeviceRequestPtr device;
  /// The device of the latest output, if that was ready and in this process.
  const Device* placed_on = nullptr;
  std::stop_token stop;
  /// What a setter without a status has thrown.
  std::exception_ptr failure;
};

}  // namespace troupe::c_api

struct TFE_Op {
  TFE_Op(TFE_Context& its_context, std::string_view name)
      : context(&its_context), call(its_context, name) {}

  const troupe::c_api::ContextPtr context;
  /// TFE_OpSetAttrValueProto takes a const op.
  mutable troupe::c_api::OpCall call;
};
