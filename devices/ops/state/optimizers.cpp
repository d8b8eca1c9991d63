// The Apply ops become elementwise ops, which the planner fuses. A sparse one works on gathered
// rows, and scatters them back.
#include <fmt/ranges.h>

#include <functional>
#include <sstream>
#include <utility>

#include "devices/ops/state/optimizer_rules.hpp"
#include "messages/core/dtypes.hpp"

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

/// Returns `inputs`, with the variables' values after one step of the optimizer.
Values step(Lowering& op, const Optimizer& optimizer, Values inputs) {
  check(op, inputs, optimizer.roles);
  Terms terms;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    char role = optimizer.roles[i];
    if (role == '>' && op.attribute<bool>("multiply_linear_by_lr")) role = '+';
    if ((role == '>' || role == '+' || role == '-') && checks_signs(op.node().op)) {
      inputs[i] = op.emit("_RequireSign", {inputs[i]}, {{"sign", std::string(1, role)}});
    }
    terms.push_back({&op, inputs[i]});
  }
  optimizer.rule(terms);
  std::ranges::transform(terms, inputs.begin(), &Symbolic::value);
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

Value integer(Lowering& op, int value) {
  return op.graph().add_constant("integer", Tensor::scalar(value));
}

Value take(Lowering& op, Value rows, Value indices) {
  return op.emit("GatherV2", {rows, indices, integer(op, 0)});
}

Value put(Lowering& op, Value table, Value indices, Value rows) {
  return op.emit("_ScatterRows", {table, indices, rows}, {{"combine", std::string("update")}});
}

/// The values of the loop in `apply_to_rows`. The optimizer's inputs follow.
enum RoundValue : std::uint8_t {
  round_number,
  round_count,
  round_ends,
  entries,
  firsts,
  first_input
};

/// A function of all the loop's values. `body` returns its results.
GraphPtr round_function(const GraphNode& node, int values,
                        const std::function<Values(Lowering&, Values)>& body) {
  Graph graph;
  Values parameters;
  while (graph.parameters < values) parameters.push_back(graph.add_parameter("input"));
  VariableStates none;
  Lowering op(node, graph, none);
  graph.results = body(op, std::move(parameters));
  return std::make_shared<const Graph>(std::move(graph));
}

Values next_round(Lowering& op, const Optimizer& optimizer, Values values) {
  const Value next = op.emit("AddV2", {values[round_number], integer(op, 1)});
  const Value places = op.emit("Range", {take(op, values[round_ends], values[round_number]),
                                         take(op, values[round_ends], next), integer(op, 1)});
  const Value chosen = take(op, values[entries], places);
  const Value targets = take(op, values[firsts], chosen);
  const std::span inputs = std::span(values).subspan(first_input);
  Values rows(inputs.begin(), inputs.end());
  const std::size_t gradient = optimizer.roles.find('g');
  rows[gradient] = take(op, inputs[gradient], chosen);
  for (int i = 0; i < optimizer.variables(); ++i) rows[i] = take(op, inputs[i], targets);
  rows = step(op, optimizer, std::move(rows));
  for (int i = 0; i < optimizer.variables(); ++i) inputs[i] = put(op, inputs[i], targets, rows[i]);
  values[round_number] = next;
  return values;
}

/// Repeated indices apply in turn. Round k takes the kth occurrence of each index, and updates the
/// copy of its row that was gathered for the first.
void apply_to_rows(Lowering& op, const Optimizer& optimizer) {
  Values whole = read_inputs(op, optimizer);
  const auto after_gradient = whole.begin() + optimizer.roles.find('g') + 1;
  const Value indices = *after_gradient;
  const int rounds = op.emit("_RowRounds", {indices}).node;
  whole.erase(after_gradient);
  check(op, whole, optimizer.roles.substr(0, optimizer.variables()));

  Values rows = whole;
  for (int i = 0; i < optimizer.variables(); ++i) rows[i] = take(op, whole[i], indices);
  check(op, rows, optimizer.roles);
  Values values{integer(op, 0), {rounds, 0}, {rounds, 1}, {rounds, 2}, {rounds, 3}};
  values.insert(values.end(), rows.begin(), rows.end());
  const int count = static_cast<int>(values.size());
  const GraphPtr test = round_function(op.node(), count, [](Lowering& inner, const Values& now) {
    return Values{inner.emit("Less", {now[round_number], now[round_count]})};
  });
  const GraphPtr body = round_function(op.node(), count, [&](Lowering& inner, Values now) {
    return next_round(inner, optimizer, std::move(now));
  });
  const int loop = op.emit("While", values, {{"cond", test}, {"body", body}}).node;
  for (int i = 0; i < optimizer.variables(); ++i) {
    op.write(i, put(op, whole[i], indices, take(op, {loop, first_input + i}, values[firsts])));
  }
}

/// Such as "ResourceApplyMomentum(var: resource, accum: resource, lr: T, ...); T in numbers, ...".
std::string optimizer_schema(const Optimizer& optimizer, bool is_sparse, bool takes_resources) {
  std::istringstream names{std::string(optimizer.inputs)};
  std::vector<std::string> inputs;
  for (const char role : optimizer.roles) {
    std::string& input = inputs.emplace_back();
    names >> input;
    if (role == 'g' && is_sparse) {
      input = "grad: T, indices: Tindices";
    } else if (role == 'v') {
      input += takes_resources ? ": resource" : ": &T";
    } else {
      input += role == 'i' ? ": int64" : ": T";
    }
  }
  return fmt::format("{}{}Apply{}({}){}; T in numbers, {}use_locking = false{}{}",
                     takes_resources ? "Resource" : "", is_sparse ? "Sparse" : "", optimizer.name,
                     fmt::join(inputs, ", "), takes_resources ? "" : " -> out: &T",
                     is_sparse ? "Tindices in index, " : "",
                     optimizer.attribute.empty() ? "" : ", ", optimizer.attribute);
}

void add_forms(OpRegistrations& ops, const Optimizer& optimizer, bool is_sparse) {
  const LoweringRule lower = [&optimizer, is_sparse](Lowering& op) {
    is_sparse ? apply_to_rows(op, optimizer) : apply(op, optimizer);
    return Values();
  };
  ops.emplace_back(optimizer_schema(optimizer, is_sparse, true), lower, Trait::stateful);
  // TensorFlow has no form of these two for reference variables.
  if (optimizer.name == "KerasMomentum" || optimizer.name == "AdamWithAmsgrad") return;
  ops.emplace_back(optimizer_schema(optimizer, is_sparse, false), lower, Trait::stateful);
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
  return {op.input(0)};
}

/// Sorts a sparse update's entries into rounds in which no index repeats. The outputs are the
/// number of rounds, the end of each round, the sorted entries, and for each entry the first one
/// with the same index.
Types row_rounds(const Operation& op) {
  require(op.shape(0).rank() == 1, "the indices must be a vector, got shape {}", op.shape(0));
  const std::int64_t count = op.shape(0)[0];
  require(std::in_range<std::int32_t>(count + 2), "{} indices are too many", count);
  const TensorType each{DType::int32, {count}};
  return {{DType::int32}, {DType::int32, {count + 2}}, each, each};
}

}  // namespace

OpRegistrations optimizer_ops() {
  OpRegistrations ops{
      {"_OptimizerInputs(inputs: Tin...) -> variable: T; roles: string", Family::view,
       optimizer_inputs},
      {"_RequireSign(input: T) -> output: T; T in floats, sign: string", real_scalar},
      {"_RowRounds(indices: Tindices) -> rounds, ends, entries, firsts: int32; Tindices in index",
       row_rounds},
  };
  for (const Optimizer& optimizer : optimizers()) {
    add_forms(ops, optimizer, false);
    if (optimizer.forms == Forms::dense_and_sparse) add_forms(ops, optimizer, true);
  }
  return ops;
}

}  // namespace troupe
