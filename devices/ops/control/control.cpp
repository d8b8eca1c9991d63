#include "devices/ops/control/control.hpp"

#include <algorithm>

#include "devices/ops/control/list_elements.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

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
       op.attributes().get<DType>("dtype"), op.attribute<PartialShape>("shape"));
}

Tensors only_imported(const Operation& /*op*/) {
  fail(Code::unimplemented, "it has a meaning only within a graph that TensorFlow wrote");
}

}  // namespace

Control::Kind Control::kind_of(std::string_view op) {
  if (op.ends_with("While")) return Kind::loop;
  if (op.ends_with("Case")) return Kind::numbered_case;
  if (op == parallel_map_op) return Kind::parallel_map;
  return op == dynamic_region_op ? Kind::dynamic_region : Kind::if_else;
}

Control Control::of(const GraphNode& node) {
  Control control{kind_of(node.op)};
  switch (control.kind) {
    case Kind::if_else: control.attributes = {"then_branch", "else_branch"}; break;
    case Kind::loop: control.attributes = {"cond", "body"}; break;
    case Kind::dynamic_region:
    case Kind::parallel_map: control.attributes = {"body"}; break;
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

OpRegistrations control_ops() {
  const std::string call =
      "(args: Tin...) -> output: Tout...; f: func, config, config_proto, executor_type: string = "
      "''";
  return {
      {"If|StatelessIf(cond: Tcond, input: Tin...) -> output: Tout...; "
       "then_branch, else_branch: func, output_shapes: list(shape) = []",
       Family::control},
      {"Case|StatelessCase(branch_index: int32, input: Tin...) -> output: Tout...; "
       "branches: list(func), output_shapes: list(shape) = []",
       Family::control},
      {"While|StatelessWhile(input: T...) -> output: T...; "
       "cond, body: func, output_shapes: list(shape) = [], parallel_iterations = 10",
       Family::control},
      {"XlaIf(cond: Tcond, inputs: Tin...) -> output: Tout...; then_branch, else_branch: func",
       Family::control},
      {"XlaWhile(input: T...) -> output: T...; cond, body: func", Family::control},
      {"_DynamicRegion|_ParallelMap(input: Tin...) -> output: Tout...; body: func",
       Family::control},
      // Inlining replaces these two by the nodes of their function.
      {"PartitionedCall" + call, Family::structure},
      {"StatefulPartitionedCall" + call, Family::structure, {}, Trait::stateful},
      {"DeviceIndex() -> index: int32; device_names: list(string)", Family::metadata, device_index},
      {"FakeParam() -> output: dtype; shape: shape", Family::metadata, fake_param},
      {"Placeholder() -> output: dtype; shape = any", Family::metadata, unfed},
      {"PlaceholderV2() -> output: dtype; shape: shape", Family::metadata, unfed},
      {"ToBool(input: T) -> output: bool", Family::metadata, to_bool},
      // Importing a graph turns the rest into If and While.
      {"Switch(data: T, pred: bool) -> output_false, output_true: T", Family::metadata,
       only_imported},
      {"RefSwitch(data: &T, pred: bool) -> output_false, output_true: &T", Family::metadata,
       only_imported},
      {"_SwitchN(data: T, output_index: int32) -> outputs: num_outs*T", Family::metadata,
       only_imported},
      {"Merge(inputs: N*T) -> output: T, value_index: int32", Family::metadata, only_imported},
      {"RefMerge(inputs: &N*T) -> output: &T, value_index: int32", Family::metadata, only_imported},
      {"Enter(data: T) -> output: T; "
       "frame_name: string, is_constant = false, parallel_iterations = 10",
       Family::metadata, only_imported},
      {"RefEnter(data: &T) -> output: &T; "
       "frame_name: string, is_constant = false, parallel_iterations = 10",
       Family::metadata, only_imported},
      {"Exit|NextIteration(data: T) -> output: T", Family::metadata, only_imported},
      {"RefExit|RefNextIteration(data: &T) -> output: &T", Family::metadata, only_imported},
      {"LoopCond(input: bool) -> output: bool", Family::metadata, only_imported},
      {"ControlTrigger()", Family::metadata, only_imported},
  };
}

}  // namespace troupe
