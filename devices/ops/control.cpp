#include "devices/ops/control.hpp"

#include "devices/ops/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {

Control Control::of(const GraphNode& node) {
  if (node.op.ends_with("While")) return {true, {"cond", "body"}};
  return {false, {"then_branch", "else_branch"}};
}

bool is_true(const Tensor& condition) {
  if (condition.shape().rank() > 0) return condition.shape().elements() > 0;
  if (condition.dtype() == DType::string) return !condition.values<std::string>()[0].empty();
  return visit_arithmetic(condition.dtype(),
                          [&]<class T>(T zero) { return condition.values<T>()[0] != zero; });
}

OpDefinitions control_ops() {
  constexpr Arity arity{Arity::any, Arity::any};
  const std::vector<std::string_view> branch{"then_branch", "else_branch", "output_shapes"};
  const std::vector<std::string_view> loop{"cond", "body", "output_shapes", "parallel_iterations"};
  return {
      {"If", arity, Family::control, {}, branch},
      {"StatelessIf", arity, Family::control, {}, branch},
      {"While", arity, Family::control, {}, loop},
      {"StatelessWhile", arity, Family::control, {}, loop},
  };
}

}  // namespace troupe
