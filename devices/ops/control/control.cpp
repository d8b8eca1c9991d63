#include "devices/ops/control/control.hpp"

#include <algorithm>

#include "devices/ops/control/list_elements.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

Tensors to_bool(const Operation& op) {
  return {Tensor::scalar(is_true(op.value(0)))};
}

/// Control flow runs on the host, and so chooses what was meant for a CPU.
Tensors device_index(const Operation& op) {
  const auto names = op.attributes().list<std::string>("device_names");
  return {Tensor::scalar(static_cast<int>(std::ranges::find(names, "CPU") - names.begin()))};
}

/// Fills an output of the branch that does not compute it.
Tensors fake_param(const Operation& op) {
  Ints dims = op.attributes().get<PartialShape>("shape").dims.value_or(Ints{0});
  for (std::int64_t& size : dims) size = std::max<std::int64_t>(size, 0);
  return {zero_tensor({op.attributes().get<DType>("dtype"), Shape(dims)})};
}

Tensors unfed(const Operation& op) {
  fail(Code::invalid_argument, "it must be fed a tensor of {}{}",
       op.attributes().get<DType>("dtype"), op.attributes().get("shape", PartialShape()));
}

Tensors only_imported(const Operation& /*op*/) {
  fail(Code::unimplemented, "it has a meaning only within a graph that TensorFlow wrote");
}

/// Importing a graph turns these into If and While.
void add_dataflow_ops(OpDefinitions& ops) {
  const auto add = [&](std::initializer_list<std::string_view> names, Arity arity,
                       const std::vector<std::string_view>& attributes = {},
                       const std::vector<OutputName>& outputs = {}) {
    for (const std::string_view name : names) {
      ops.push_back({name, arity, Family::metadata, only_imported, attributes, outputs});
    }
  };
  add({"Switch", "RefSwitch"}, {2, 2}, {}, {"output_false", "output_true"});
  add({"_SwitchN"}, {2, Arity::any}, {"num_outs"});
  add({"Merge", "RefMerge"}, {Arity::any, 2}, {}, {"output", "value_index"});
  add({"Enter", "RefEnter"}, {1}, {"frame_name", "is_constant", "parallel_iterations"});
  add({"Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond"}, {1});
  add({"ControlTrigger"}, {0, 0});
}

}  // namespace

Control::Kind Control::kind_of(std::string_view op) {
  if (op.ends_with("While")) return Kind::loop;
  if (op.ends_with("Case")) return Kind::numbered_case;
  return op == dynamic_region_op ? Kind::dynamic_region : Kind::if_else;
}

Control Control::of(const GraphNode& node) {
  Control control{kind_of(node.op)};
  switch (control.kind) {
    case Kind::if_else: control.attributes = {"then_branch", "else_branch"}; break;
    case Kind::loop: control.attributes = {"cond", "body"}; break;
    case Kind::dynamic_region: control.attributes = {"body"}; break;
    case Kind::numbered_case:
      while (control.attributes.size() < node.attributes.list<FunctionName>("branches").size()) {
        control.attributes.push_back(fmt::format("Branch{}", control.attributes.size()));
      }
      require(!control.attributes.empty(), "it has no branches");
  }
  return control;
}

const std::string& Control::function(const GraphNode& node, int index) const {
  return kind == Kind::numbered_case ? node.attributes.list<FunctionName>("branches")[index].name
                                     : node.attributes.get<FunctionName>(attributes.at(index)).name;
}

bool is_true(const Tensor& condition) {
  if (condition.shape().rank() > 0) return condition.shape().elements() > 0;
  if (condition.dtype() == DType::string) return !condition.values<std::string>()[0].empty();
  if (is_half(condition.dtype())) return is_true(condition.converted(DType::float32));
  return visit_arithmetic(condition.dtype(),
                          [&]<class T>(T zero) { return condition.values<T>()[0] != zero; });
}

int choose_branch(Control::Kind kind, const Tensor& selector, int branches) {
  if (kind == Control::Kind::if_else) return is_true(selector) ? 0 : 1;
  require(selector.shape().rank() == 0, "the branch index must be a scalar, got shape {}",
          selector.shape());
  const std::int32_t index = selector.values<std::int32_t>()[0];
  return index >= 0 && index < branches ? index : branches - 1;
}

OpDefinitions control_ops() {
  constexpr Arity arity{Arity::any, Arity::any};
  const std::vector<std::string_view> branch{"then_branch", "else_branch", "output_shapes"};
  const std::vector<std::string_view> loop{"cond", "body", "output_shapes", "parallel_iterations"};
  OpDefinitions ops{
      {"If", arity, Family::control, {}, branch},
      {"StatelessIf", arity, Family::control, {}, branch},
      {"Case", arity, Family::control, {}, {"branches", "output_shapes"}},
      {"StatelessCase", arity, Family::control, {}, {"branches", "output_shapes"}},
      {"While", arity, Family::control, {}, loop},
      {"StatelessWhile", arity, Family::control, {}, loop},
      {dynamic_region_op, arity, Family::control},
      {"DeviceIndex", {0}, Family::metadata, device_index, {"device_names"}},
      {"FakeParam", {0}, Family::metadata, fake_param, {"dtype", "shape"}},
      {"Placeholder", {0}, Family::metadata, unfed, {"dtype", "shape"}},
      {"ToBool", {1}, Family::metadata, to_bool},
  };
  add_dataflow_ops(ops);
  return ops;
}

}  // namespace troupe
