// Ops that check or print values while a function runs.
#include "devices/ops/schema/number_kinds.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe {
namespace {

Types assertion(const Operation& op) {
  op.require_type(0, {DType::boolean});
  return {};
}

Types check_numerics(const Operation& op) {
  kinds::checked(op.dtype(0), kinds::floats);
  return {op.input(0)};
}

Types print_beside(const Operation& op) {
  kinds::checked(op.dtype(0), kinds::all);
  return {op.input(0)};
}

Types print_text(const Operation& op) {
  op.require_type(0, {DType::string});
  const auto stream = op.attributes().get<std::string>("output_stream", "stderr");
  if (stream.starts_with("file://"))
    fail(Code::unimplemented, "a model may not write to {}", stream);
  require(stream == "stdout" || stream == "stderr" || stream == "log(info)" ||
              stream == "log(warning)" || stream == "log(error)",
          "output_stream cannot be '{}'", stream);
  return {};
}

}  // namespace

OpDefinitions checks_ops() {
  constexpr Family family = Family::own_kernel;
  OpDefinitions ops{
      {"Assert", {Arity::any, 0}, family, assertion, {"summarize"}},
      {"CheckNumerics", {1}, family, check_numerics, {"message"}},
      {"CheckNumericsV2", {1}, family, check_numerics, {"message"}},
      {"Print", {Arity::any}, family, print_beside, {"message", "first_n", "summarize"}},
      {"PrintV2", {1, 0}, family, print_text, {"output_stream", "end"}},
  };
  for (OpDefinition& op : ops) op.has_side_effects = true;
  return ops;
}

}  // namespace troupe
