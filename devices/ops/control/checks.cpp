// Ops that check or print values while a function runs.
#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Types assertion(const Operation& op) {
  op.require_type(0, {DType::boolean});
  return {};
}

Types same_as_input(const Operation& op) {
  return {op.input(0)};
}

Types print_text(const Operation& op) {
  op.require_type(0, {DType::string});
  const auto stream = op.attribute<std::string>("output_stream");
  if (stream.starts_with("file://"))
    fail(Code::unimplemented, "a model may not write to {}", stream);
  require(stream == "stdout" || stream == "stderr" || stream == "log(info)" ||
              stream == "log(warning)" || stream == "log(error)",
          "output_stream cannot be '{}'", stream);
  return {};
}

}  // namespace

OpRegistrations debug_ops() {
  return {
      {"Assert(condition: bool, data: T...); summarize = 3", assertion, Trait::stateful},
      {"CheckNumerics|CheckNumericsV2(tensor: T) -> output: T; T in floats, message: string",
       same_as_input, Trait::stateful},
      {"Print(input: T, data: U...) -> output: T; "
       "T in numbers|bool|string, message = '', first_n = -1, summarize = 3",
       same_as_input, Trait::stateful},
      {"PrintV2(input: string); output_stream = 'stderr', end = '\n'", print_text, Trait::stateful},
  };
}

}  // namespace troupe
