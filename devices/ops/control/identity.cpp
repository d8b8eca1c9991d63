#include "devices/ops/schema/registry.hpp"

namespace troupe {

OpDefinitions identity_ops() {
  constexpr Family family = Family::structure;
  return {
      {parameter_op, {0}, family, {}, {"index"}},
      {"Const", {0}, family, {}, {"dtype", "value"}},
      {shape_constant_op, {0}, family, {}, {"value"}},
      {"NoOp", {0, 0}, family},
      {"Identity", {1}, family},
      {"IdentityN", {Arity::any, Arity::per_input}, family},
      {"RefIdentity", {1}, family},
      {"Snapshot", {1}, family},
      {"StopGradient", {1}, family},
      {"PreventGradient", {1}, family, {}, {"message"}},
      {"PlaceholderWithDefault", {1}, family, {}, {"dtype", "shape"}},
      {"DisableCopyOnRead", {1, 0}, family},
  };
}

}  // namespace troupe
