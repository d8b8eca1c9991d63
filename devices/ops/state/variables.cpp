// Resource variables, and TensorFlow 1's reference variables. Most ops have a form for each.
#include "devices/ops/schema/lowering.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

using Values = std::vector<Value>;
using Effect = StatefulOp::Effect;

Values declare_resource(Lowering& op) {
  // A handle that has been bound to a body's parameter keeps its kind.
  return {op.declare(handle_kind(op.node()).value())};
}

Values declare_reference(Lowering& op) {
  return {op.declare(HandleKind::reference)};
}

Values declare_temporary(Lowering& op) {
  std::string& name = op.node().name;
  name += ":temporary";
  op.write(name, op.graph().add_constant(name, no_value()));
  return declare_reference(op);
}

Values destroy_temporary(Lowering& op) {
  const Value last = op.read(0);
  op.discard(op.variable(0).name);
  return {last};
}

Values read_variable(Lowering& op) {
  return {op.read(0)};
}

Values is_initialized(Lowering& op) {
  const GraphNode handle = op.variable(0);
  return {op.emit("_HasValue", {op.peek(handle.name, handle.device)})};
}

Values variable_shape(Lowering& op) {
  return {op.emit("Shape", {op.read(0)}, op.attributes())};
}

Values resource_gather(Lowering& op) {
  const auto batch_dims = op.attributes().get<std::int64_t>("batch_dims", 0);
  require(batch_dims >= 0, "batch_dims cannot be {}", batch_dims);
  const Value axis = op.graph().add_constant("axis", Tensor::scalar(batch_dims));
  return {op.emit("GatherV2", {op.read(0), op.input(1), axis}, {{"batch_dims", batch_dims}})};
}

Values resource_gather_nd(Lowering& op) {
  return {op.emit("GatherNd", {op.read(0), op.input(1)}, op.attributes())};
}

/// Writes the result of `pure_op`, which runs where the variable is.
void write_in_place(Lowering& op, const char* pure_op, Values inputs, Attributes attributes = {}) {
  const Value value = op.emit(pure_op, std::move(inputs), std::move(attributes));
  op.graph().nodes[value.node].device = op.variable(0).device;
  op.write(0, value);
}

Values assign(Lowering& op) {
  const GraphNode handle = op.variable(0);
  const bool is_reference = handle_kind(handle) == HandleKind::reference;
  if (op.attributes().get("validate_shape", is_reference)) {
    const auto declared = handle.attributes.get("shape", PartialShape());
    write_in_place(op, "_Replace", {op.input(1), op.peek(handle.name, handle.device)},
                   {{"shape", is_reference ? declared : PartialShape()}});
  } else {
    op.write(0, op.input(1));
  }
  return {};
}

auto accumulate(const char* pure_op) {
  return [pure_op](Lowering& op) {
    write_in_place(op, pure_op, {op.read(0), op.input(1)});
    return Values();
  };
}

/// For an op whose pure form takes the variable's value in its place, and returns the next.
auto update_by(const std::string& pure_op, const std::string& combine = {}) {
  return [=](Lowering& op) {
    Values inputs = op.node().inputs;
    inputs[0] = op.read(0);
    if (pure_op.starts_with("TensorScatter")) inputs[1] = op.emit("_IndexRows", {inputs[1]});
    Attributes attributes = op.attributes();
    if (!combine.empty()) attributes.set("combine", combine);
    op.write(0, op.emit(pure_op, std::move(inputs), std::move(attributes)));
    return Values();
  };
}

Values count_up(Lowering& op) {
  const Value before = op.read(0);
  op.write(0, op.emit("_CountUp", {before}, op.attributes()));
  return {before};
}

Values skip_random(Lowering& op) {
  const Value before = op.emit("_SkipRandom", {op.read(0), op.input(1), op.input(2)});
  op.write(0, {before.node, 1});
  return {before};
}

/// Adds an update in both its forms. That for references returns the reference.
void add_both(StatefulOps& ops, StatefulOp op, std::string resource_name) {
  op.effect = Effect::updates;
  op.attributes.insert(op.attributes.end(), {"use_locking", "dtype"});
  ops.push_back(op);
  op.name = std::move(resource_name);
  op.arity.outputs = 0;
  ops.push_back(std::move(op));
}

void add_updates(StatefulOps& ops) {
  add_both(ops, {"Assign", {2}, 1, {}, assign, {"validate_shape"}}, "AssignVariableOp");
  add_both(ops, {"AssignAdd", {2}, 1, {}, accumulate("_Increase")}, "AssignAddVariableOp");
  add_both(ops, {"AssignSub", {2}, 1, {}, accumulate("_Decrease")}, "AssignSubVariableOp");
  add_both(ops,
           {.name = "StridedSliceAssign",
            .arity = {5},
            .lower = update_by("TensorStridedSliceUpdate"),
            .attributes = {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
                           "shrink_axis_mask"}},
           "ResourceStridedSliceAssign");
  for (const std::string kind : {"Update", "Add", "Sub", "Mul", "Div", "Min", "Max"}) {
    const std::string combine = static_cast<char>(kind[0] - 'A' + 'a') + kind.substr(1);
    add_both(ops, {"Scatter" + kind, {3}, 1, {}, update_by("_ScatterRows", combine)},
             "ResourceScatter" + kind);
    if (kind == "Mul" || kind == "Div") continue;
    add_both(
        ops,
        {"ScatterNd" + kind, {3}, 1, {}, update_by("TensorScatter" + kind), {"bad_indices_policy"}},
        "ResourceScatterNd" + kind);
  }
}

Types checked_read(const Operation& op) {
  const auto& name = op.attributes().get<std::string>("variable");
  if (is_no_value(op.input(0))) {
    fail(static_cast<Code>(op.attributes().get<std::int64_t>("code")), "variable '{}' has no value",
         name);
  }
  const DType expected = op.attributes().get("dtype", op.dtype(0));
  require(op.dtype(0) == expected, "variable '{}' holds {}, not {}", name, op.dtype(0), expected);
  return {op.input(0)};
}

Tensors has_value(const Operation& op) {
  return {Tensor::scalar(!is_no_value(op.input(0)))};
}

Types replace(const Operation& op) {
  if (is_no_value(op.input(1))) {
    const auto& declared = op.attributes().get<PartialShape>("shape");
    require(declared.admits(op.shape(0)), "cannot assign {} to a variable of shape {}",
            to_string(op.input(0)), declared);
  } else {
    require(op.input(0) == op.input(1), "cannot assign {} to a variable of {}",
            to_string(op.input(0)), to_string(op.input(1)));
  }
  return {op.input(0)};
}

/// A variable's scatter takes a vector as indices of one coordinate each. A tensor's does not.
Types index_rows(const Operation& op) {
  const Shape& shape = op.shape(0);
  return {{op.dtype(0), shape.rank() == 1 ? Shape{shape[0], 1} : shape}};
}

Types counter(const Operation& op) {
  op.require_index_dtype(0);
  op.require_rank(0, 0);
  return {op.input(0)};
}

}  // namespace

StatefulOps variable_lowerings() {
  const std::vector<std::string_view> declared{"container", "shared_name", "dtype", "shape"};
  StatefulOps ops{
      {.name = "VarHandleOp",
       .handles = 0,
       .lower = declare_resource,
       .attributes = {"container", "shared_name", "dtype", "shape", "debug_name",
                      "allowed_devices"}},
      {"Variable", {0}, 0, Effect::none, declare_reference, declared},
      {"VariableV2", {0}, 0, Effect::none, declare_reference, declared},
      {"TemporaryVariable",
       {0},
       0,
       Effect::none,
       declare_temporary,
       {"dtype", "shape", "var_name"}},
      {"DestroyTemporaryVariable", {1}, 1, Effect::none, destroy_temporary, {"var_name"}},
      {"ReadVariableOp", {1}, 1, Effect::none, read_variable, {"dtype"}},
      {"IsVariableInitialized", {1}, 1, Effect::none, is_initialized, {"dtype"}},
      {"VarIsInitializedOp", {1}, 1, Effect::none, is_initialized},
      {"VariableShape", {1}, 1, Effect::none, variable_shape, {"out_type"}},
      {"ResourceGather",
       {2},
       1,
       Effect::none,
       resource_gather,
       {"dtype", "batch_dims", "validate_indices"}},
      {"ResourceGatherNd",
       {2},
       1,
       Effect::none,
       resource_gather_nd,
       {"dtype", "bad_indices_policy"}},
      {"CountUpTo", {1}, 1, Effect::writes, count_up, {"limit"}},
      {"ResourceCountUpTo", {1}, 1, Effect::writes, count_up, {"limit"}},
      {"RngReadAndSkip", {3}, 1, Effect::writes, skip_random},
  };
  add_updates(ops);
  return ops;
}

OpDefinitions variable_ops() {
  return {
      {"_Read", {1}, Family::view, checked_read},
      {"_HasValue", {1}, Family::metadata, has_value},
      {"_Replace", {2}, Family::view, replace},
      {"_IndexRows", {1}, Family::view, index_rows},
      {"_CountUp", {1}, Family::own_kernel, counter},
  };
}

}  // namespace troupe
