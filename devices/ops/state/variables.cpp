// Resource variables, and TensorFlow 1's reference variables. Most ops have a form for each.
#include "devices/ops/schema/lowering.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

using Values = std::vector<Value>;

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
  const auto batch_dims = op.attribute<std::int64_t>("batch_dims");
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
  if (op.attribute<bool>("validate_shape")) {
    const auto declared = handle.attributes.get("shape", PartialShape());
    write_in_place(op, "_Replace", {op.input(1), op.peek(handle.name, handle.device)},
                   {{"shape", is_reference ? declared : PartialShape()}});
  } else {
    op.write(0, op.input(1));
  }
  return {};
}

Values accumulate(Lowering& op) {
  const bool adds = op.node().op.starts_with("AssignAdd");
  write_in_place(op, adds ? "_Increase" : "_Decrease", {op.read(0), op.input(1)});
  return {};
}

/// Writes the result of `pure_op`, which takes the variable's value in the place of its handle.
Values update_by(Lowering& op, const std::string& pure_op) {
  Values inputs = op.node().inputs;
  inputs[0] = op.read(0);
  op.write(0, op.emit(pure_op, std::move(inputs), op.attributes()));
  return {};
}

/// The end of the op's name after `stem`, such as "Add".
std::string combiner_after(Lowering& op, std::string_view stem) {
  return op.node().op.substr(op.node().op.find(stem) + stem.size());
}

Values assign_slice(Lowering& op) {
  return update_by(op, "TensorStridedSliceUpdate");
}

Values scatter_variable(Lowering& op) {
  std::string combiner = combiner_after(op, "Scatter");
  combiner[0] += 'a' - 'A';
  op.node().attributes.set("combine", combiner);
  return update_by(op, "_ScatterRows");
}

Values scatter_nd_variable(Lowering& op) {
  op.node().inputs[1] = op.emit("_IndexRows", {op.input(1)});
  return update_by(op, "TensorScatter" + combiner_after(op, "ScatterNd"));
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

/// ScatterNd ops on variables take a vector as indices of one coordinate each, but TensorScatter
/// ops do not.
Types index_rows(const Operation& op) {
  const Shape& shape = op.shape(0);
  return {{op.dtype(0), shape.rank() == 1 ? Shape{shape[0], 1} : shape}};
}

Types counter(const Operation& op) {
  op.require_rank(0, 0);
  return {op.input(0)};
}

}  // namespace

OpRegistrations variable_ops() {
  constexpr Trait stateful = Trait::stateful;
  const std::string masks =
      "; Index in index, begin_mask, end_mask, ellipsis_mask, new_axis_mask, "
      "shrink_axis_mask: int = 0";
  return {
      {"VarHandleOp() -> resource: resource; container, shared_name, debug_name: string = '', "
       "dtype: type, shape: shape, allowed_devices: list(string) = []",
       declare_resource},
      {"Variable|VariableV2() -> ref: &dtype; shape: shape, container = '', shared_name = ''",
       declare_reference},
      {"TemporaryVariable() -> ref: &dtype; shape: shape, var_name = ''", declare_temporary},
      {"DestroyTemporaryVariable(ref: &T) -> value: T; var_name: string", destroy_temporary},
      {"ReadVariableOp(resource: resource) -> value: dtype", read_variable},
      {"IsVariableInitialized(ref: &dtype) -> is_initialized: bool", is_initialized},
      {"VarIsInitializedOp(resource: resource) -> is_initialized: bool", is_initialized},
      {"VariableShape(input: resource) -> output: out_type; out_type in index = int32",
       variable_shape},
      {"ResourceGather(resource: resource, indices: Tindices) -> output: dtype; "
       "Tindices in index, batch_dims = 0, validate_indices = true",
       resource_gather},
      {"ResourceGatherNd(resource: resource, indices: Tindices) -> output: dtype; "
       "Tindices in index",
       resource_gather_nd},
      {"CountUpTo(ref: &T) -> output: T; T in index, limit: int", count_up, stateful},
      {"ResourceCountUpTo(resource: resource) -> output: T; T in index, limit: int", count_up,
       stateful},
      {"RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> value: int64", skip_random,
       stateful},
      {"Assign(ref: &T, value: T) -> output_ref: &T; validate_shape, use_locking: bool = true",
       assign, stateful},
      {"AssignVariableOp(resource: resource, value: dtype); validate_shape = false", assign,
       stateful},
      {"AssignAdd|AssignSub(ref: &T, value: T) -> output_ref: &T; "
       "T in numbers, use_locking = false",
       accumulate, stateful},
      {"AssignAddVariableOp|AssignSubVariableOp(resource: resource, value: dtype)", accumulate,
       stateful},
      {"StridedSliceAssign(ref: &T, begin, end, strides: Index, value: T) -> output_ref: &T" +
           masks,
       assign_slice, stateful},
      {"ResourceStridedSliceAssign(ref: resource, begin, end, strides: Index, value: T)" + masks,
       assign_slice, stateful},
      {"ScatterUpdate(ref: &T, indices: Tindices, updates: T) -> output_ref: &T; "
       "Tindices in index, use_locking = true",
       scatter_variable, stateful},
      {"ScatterAdd|ScatterSub|ScatterMul|ScatterDiv(ref: &T, indices: Tindices, updates: T) "
       "-> output_ref: &T; T in numbers, Tindices in index, use_locking = false",
       scatter_variable, stateful},
      {"ScatterMin|ScatterMax(ref: &T, indices: Tindices, updates: T) -> output_ref: &T; "
       "T in reals, Tindices in index, use_locking = false",
       scatter_variable, stateful},
      {"ResourceScatterUpdate(resource: resource, indices: Tindices, updates: dtype); "
       "Tindices in index",
       scatter_variable, stateful},
      {"ResourceScatterAdd|ResourceScatterSub|ResourceScatterMul|ResourceScatterDiv|"
       "ResourceScatterMin|ResourceScatterMax(resource: resource, indices: Tindices, "
       "updates: dtype); dtype in numbers, Tindices in index",
       scatter_variable, stateful},
      {"ScatterNdUpdate(ref: &T, indices: Tindices, updates: T) -> output_ref: &T; "
       "Tindices in index, use_locking = true, bad_indices_policy = ''",
       scatter_nd_variable, stateful},
      {"ScatterNdAdd|ScatterNdSub|ScatterNdMin|ScatterNdMax(ref: &T, indices: Tindices, "
       "updates: T) -> output_ref: &T; "
       "T in numbers, Tindices in index, use_locking = false, bad_indices_policy = ''",
       scatter_nd_variable, stateful},
      {"ResourceScatterNdUpdate|ResourceScatterNdAdd|ResourceScatterNdSub|ResourceScatterNdMin|"
       "ResourceScatterNdMax(ref: resource, indices: Tindices, updates: T); "
       "Tindices in index, use_locking = true, bad_indices_policy = ''",
       scatter_nd_variable, stateful},
      // The ops above are lowered to these.
      {"_Read(value: T) -> output: T; variable: string, code: int, dtype: type", Family::view,
       checked_read},
      {"_HasValue(value: T) -> output: bool", Family::metadata, has_value},
      {"_Replace(value: T, old_value: Told) -> output: T; shape: shape", Family::view, replace},
      {"_IndexRows(indices: Tindices) -> output: Tindices", Family::view, index_rows},
      {"_CountUp(value: T) -> output: T; T in index, limit: int", counter},
  };
}

}  // namespace troupe
