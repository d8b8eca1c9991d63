#include "tests/simulation/training/ledger.hpp"

#include <algorithm>
#include <numeric>

#include "messages/codecs/wire_codec.hpp"
#include "runtime/training/share_inputs.hpp"

namespace troupe::test::ledger {
namespace {

constexpr std::int64_t all_rows = max_steps * batch_rows;
/// A row is 1 in its own column, plus its salt in these units.
constexpr std::int64_t salt_unit = 16;
constexpr std::int64_t factor = 31;
constexpr std::int64_t modulus = 1'000'000'007;

Tensor zeros(std::int64_t count) {
  return Tensor::from(std::vector<std::int64_t>(count));
}

const Tensor& ballast() {
  static const Tensor value = [] {
    std::vector<std::int64_t> numbers((std::size_t{4} << 20) / sizeof(std::int64_t));
    std::iota(numbers.begin(), numbers.end(), 0);
    return Tensor::from(numbers);
  }();
  return value;
}

Value sum_of_rows(const Emitter& emit, Value rows) {
  return emit("Sum", {rows, emit.constant(Tensor::scalar(0))});
}

Graph train_graph(bool has_ballast) {
  Graph graph;
  const Emitter emit(graph, "train");
  const Value rows = graph.add_parameter("rows");
  const Value size = graph.add_parameter("group_size");
  const Value key = graph.add_parameter("group_key");
  const auto read = [&](const char* name) { return emit("ReadVariableOp", {emit.variable(name)}); };
  const auto hash = [&](const char* name, Value value) {
    const Value sum = emit("AddV2", {emit("Mul", {read(name), read("factor")}), value});
    const Value result = emit("FloorMod", {sum, emit.number(modulus)});
    emit("AssignVariableOp", {emit.variable(name), result});
    return result;
  };
  const Value total = emit("CollectiveReduceV2",
                           {sum_of_rows(emit, rows), size, key, emit.constant(Tensor::scalar(1))},
                           {{"merge_op", "Add"}, {"final_op", "Id"}});
  const Value seen = emit("FloorMod", {total, emit.number(salt_unit)});
  const Value before = read("lineage");
  emit("AssignAddVariableOp", {emit.variable("counts"), seen});
  hash("order", seen);
  graph.results = {before, hash("lineage", sum_of_rows(emit, total))};
  if (has_ballast) emit("AssignVariableOp", {emit.variable("ballast"), read("ballast")});
  return graph;
}

Graph evaluate_graph() {
  Graph graph;
  const Emitter emit(graph, "evaluate");
  const Value rows = sum_of_rows(emit, graph.add_parameter("rows"));
  graph.results = {emit("AddV2", {emit("ReadVariableOp", {emit.variable("counts")}), rows})};
  return graph;
}

job::Load make_load(bool has_ballast) {
  job::Load load{.train = {"train", {"rows", "group_size", "group_key"}, {"before", "after"}},
                 .evaluate = {"evaluate", {"rows"}, {"counts"}}};
  for (const auto& [name, value] : first_variables(has_ballast)) load.variables.push_back(name);
  const Module module{{{"train", train_graph(has_ballast)}, {"evaluate", evaluate_graph()}}};
  load.tensors[job::Load::module_key] = encode_module(module).at(0);
  return load;
}

}  // namespace

const job::Load& load(bool has_ballast) {
  static const std::array loads{make_load(false), make_load(true)};
  return loads.at(has_ballast ? 1 : 0);
}

TensorsByName first_variables(bool has_ballast) {
  TensorsByName variables{{"counts", zeros(all_rows)},
                          {"order", zeros(all_rows)},
                          {"lineage", Tensor::scalar<std::int64_t>(0)},
                          {"factor", Tensor::scalar(factor)}};
  if (has_ballast) variables["ballast"] = ballast();
  return variables;
}

TensorsByName rows(std::int64_t step, std::int64_t first, std::int64_t count, std::int64_t salt) {
  std::vector<std::int64_t> one_hot(count * all_rows);
  // A trainer reads ahead, also beyond the last step.
  for (std::int64_t row = 0; row < count && step <= max_steps; ++row) {
    one_hot.at((row * all_rows) + ((step - 1) * batch_rows) + first + row) = 1 + (salt * salt_unit);
  }
  return {{"rows", Tensor::from(one_hot).reshaped({count, all_rows})}};
}

bool counts_steps(const Tensor& counts, std::int64_t step) {
  std::vector<std::int64_t> expected(step * batch_rows, 1);
  expected.resize(all_rows);
  return std::ranges::equal(counts.values<std::int64_t>(), expected);
}

bool is_state_after(const TensorsByName& variables, std::int64_t step) {
  std::vector<std::int64_t> order(all_rows);
  for (std::int64_t each = step, power = 1; each > 0; --each, power = power * factor % modulus) {
    std::fill_n(order.begin() + ((each - 1) * batch_rows), batch_rows, power);
  }
  const auto has = [&](const char* name, const Tensor& value) {
    return variables.contains(name) && std::ranges::equal(variables.at(name).values<std::int64_t>(),
                                                          value.values<std::int64_t>());
  };
  return has("order", Tensor::from(order)) && has("factor", Tensor::scalar(factor)) &&
         counts_steps(variables.at("counts"), step) &&
         (!variables.contains("ballast") || has("ballast", ballast()));
}

}  // namespace troupe::test::ledger
