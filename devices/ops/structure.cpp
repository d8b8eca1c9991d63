#include "devices/ops/registry.hpp"

namespace troupe {

OpDefinitions structure_ops() {
  constexpr Family family = Family::structure;
  return {
      {parameter_op, family, {}, {"index"}},
      {"Const", family, {}, {"dtype", "value"}},
      {"NoOp", family},
      {"Identity", family},
      {"IdentityN", family},
      {"Snapshot", family},
      {"StopGradient", family},
      {"PreventGradient", family, {}, {"message"}},
      {"PlaceholderWithDefault", family, {}, {"dtype", "shape"}},
      {"VarHandleOp",
       family,
       {},
       {"container", "shared_name", "debug_name", "dtype", "shape", "allowed_devices"}},
      {"ReadVariableOp", family, {}, {"dtype"}},
      {"AssignVariableOp", family, {}, {"dtype", "validate_shape"}, {}, true},
      {"AssignAddVariableOp", family, {}, {"dtype"}, {}, true},
      {"AssignSubVariableOp", family, {}, {"dtype"}, {}, true},
      {"_Send", Family::exchange, {}, {}, {}, true},
      {"_Recv", Family::exchange, {}, {}, {}, true},
  };
}

}  // namespace troupe
