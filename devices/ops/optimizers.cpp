// The Apply ops become elementwise ops, which the planner fuses. A sparse one works on gathered
// rows, and scatters them back.
#include "devices/ops/optimizer_rules.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

using Values = std::vector<Value>;

/// Makes the first of `inputs` pass a check that they all fit their roles.
void check(Lowering& op, Values& inputs, std::string_view roles) {
  inputs[0] = op.emit("_OptimizerInputs", {inputs.begin(), inputs.begin() + std::ssize(roles)},
                      {{"roles", std::string(roles)}});
}

/// TensorFlow checks the signs of FTRL's scalars only in its sparse form.
bool checks_signs(const std::string& op) {
  return op.find("ApplyFtrl") == std::string::npos || op.find("Sparse") != std::string::npos;
}

/// `inputs`, with the variables' values after the step.
Values step(Lowering& op, const Optimizer& optimizer, Values inputs) {
  check(op, inputs, optimizer.roles);
  Terms terms;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    char role = optimizer.roles[i];
    if (role == '>' && op.attributes().get("multiply_linear_by_lr", false)) role = '+';
    if ((role == '>' || role == '+' || role == '-') && checks_signs(op.node().op)) {
      inputs[i] = op.emit("_RequireSign", {inputs[i]}, {{"sign", std::string(1, role)}});
    }
    terms.push_back({&op, inputs[i]});
  }
  optimizer.rule(terms);
  std::ranges::transform(terms, inputs.begin(), &Term::value);
  return inputs;
}

Values read_inputs(Lowering& op, const Optimizer& optimizer) {
  Values inputs = op.node().inputs;
  for (int i = 0; i < optimizer.variables(); ++i) inputs[i] = op.read(i);
  return inputs;
}

void apply(Lowering& op, const Optimizer& optimizer) {
  const Values next = step(op, optimizer, read_inputs(op, optimizer));
  for (int i = 0; i < optimizer.variables(); ++i) op.write(i, next[i]);
}

void apply_to_rows(Lowering& op, const Optimizer& optimizer) {
  Values whole = read_inputs(op, optimizer);
  const auto after_gradient = whole.begin() + optimizer.roles.find('g') + 1;
  const Value indices = op.emit("_DistinctRows", {*after_gradient});
  whole.erase(after_gradient);
  check(op, whole, optimizer.roles.substr(0, optimizer.variables()));

  Values rows = whole;
  const Value axis = op.graph().add_constant("axis", Tensor::scalar(0));
  for (int i = 0; i < optimizer.variables(); ++i) {
    rows[i] = op.emit("GatherV2", {whole[i], indices, axis});
  }
  rows = step(op, optimizer, std::move(rows));
  for (int i = 0; i < optimizer.variables(); ++i) {
    op.write(i, op.emit("_ScatterRows", {whole[i], indices, rows[i]},
                        {{"combine", std::string("update")}}));
  }
}

void add_forms(StatefulOps& ops, const Optimizer& optimizer, bool is_sparse) {
  const auto lower = [&optimizer, is_sparse](Lowering& op) {
    is_sparse ? apply_to_rows(op, optimizer) : apply(op, optimizer);
    return Values();
  };
  const std::string name = (is_sparse ? "SparseApply" : "Apply") + std::string(optimizer.name);
  StatefulOp op{.name = "Resource" + name,
                .arity = {static_cast<int>(optimizer.roles.size()) + (is_sparse ? 1 : 0), 0},
                .handles = optimizer.variables(),
                .effect = StatefulOp::Effect::updates,
                .lower = lower,
                .attributes = {"use_locking", optimizer.attribute}};
  ops.push_back(op);
  // These came after reference variables.
  if (optimizer.name == "KerasMomentum" || optimizer.name == "AdamWithAmsgrad") return;
  op.name = name;
  op.arity.outputs = 1;
  ops.push_back(std::move(op));
}

Types optimizer_inputs(const Operation& op) {
  const DType dtype = op.dtype(0);
  require(is_floating(dtype) || is_complex(dtype), "a variable of {} cannot be optimised", dtype);
  const auto& roles = op.attributes().get<std::string>("roles");
  for (int i = 1; i < op.input_count(); ++i) {
    const bool is_whole = roles.at(i) == 'v' || roles[i] == 'g';
    op.require_type(i, is_whole ? op.input(0) : TensorType{roles[i] == 'i' ? DType::int64 : dtype});
  }
  return {op.input(0)};
}

Types real_scalar(const Operation& op) {
  op.require_rank(0, 0);
  require(is_floating(op.dtype(0)), "expected a real number, got {}", op.dtype(0));
  return {op.input(0)};
}

Types row_indices(const Operation& op) {
  require(op.shape(0).rank() == 1, "the indices must be a vector, got shape {}", op.shape(0));
  op.require_index_dtype(0);
  return {op.input(0)};
}

}  // namespace

StatefulOps optimizer_lowerings() {
  StatefulOps ops;
  for (const Optimizer& optimizer : optimizers()) {
    add_forms(ops, optimizer, false);
    if (optimizer.forms == Forms::dense_and_sparse) add_forms(ops, optimizer, true);
  }
  return ops;
}

OpDefinitions optimizer_ops() {
  return {
      {"_OptimizerInputs", {Arity::any}, Family::view, optimizer_inputs},
      {"_RequireSign", {1}, Family::own_kernel, real_scalar},
      {"_DistinctRows", {1}, Family::own_kernel, row_indices},
  };
}

}  // namespace troupe
