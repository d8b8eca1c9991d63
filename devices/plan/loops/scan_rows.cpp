#include "devices/plan/loops/scan_rows.hpp"

#include <algorithm>
#include <array>

#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Whether the op can mix rows only in ways that would show in its output shapes.
bool keeps_rows_independent(const Operation& op, const Operation& original) {
  if (op.op() == "MatMul") {
    return !op.attribute<bool>("transpose_a") && op.input(1) == original.input(1);
  }
  if (op.op() == "StridedSlice") {
    return std::ranges::all_of(op.ints(3), [](std::int64_t stride) { return stride == 1; });
  }
  return op.definition().has(Trait::row_wise);
}

bool takes_rows(const Operation& op, const Operation& original) {
  return op.input_types() != original.input_types();
}

/// The body for a batch with one more row, or nothing if rows might mix. Reshapes get -1 as their
/// first size.
std::optional<Graph> with_extra_row(const Scan& scan) {
  const Graph& step = *scan.step;
  const std::int64_t rows = scan.batch_size();
  const auto is_batch = [&](const TensorType& type) {
    return has_rows(type, rows) && type.shape.elements() > 0;
  };
  Rewriter rewriter(step);
  for (int i = 0; i < std::ssize(step.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    const Operation original(step.nodes[i], step);
    const Operation op(node, rewriter.target());
    const bool is_parameter = node.op == parameter_op;
    if (is_parameter ? has_rows(original.output(), rows) : takes_rows(op, original)) {
      if (!std::ranges::all_of(*node.types, is_batch)) return {};
      for (TensorType& type : *node.types) type.shape = type.shape.with(0, rows + 1);
      if (op.definition().family == Family::view) {
        Ints dims(op.output().shape.begin(), op.output().shape.end());
        dims[0] = -1;
        const Value shape = rewriter.target().add_constant(node.name, Tensor::from(dims));
        node = {node.name, "Reshape", {node.inputs[0], shape}, {}, node.types};
      } else if (!is_parameter) {
        bool fits = false;
        const auto check = [&] {
          fits = keeps_rows_independent(op, original) && infer_types(op) == node.types;
        };
        if (!catch_status(check).ok() || !fits) return {};
      }
    }
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

/// The sizes of all inputs, with -1 in place of the batch size, which is taken from the first
/// input.
Tensor sizes_without_batch(const Operation& op) {
  Ints sizes;
  for (int i = 0; i < op.input_count(); ++i) {
    sizes.insert(sizes.end(), op.shape(i).begin(), op.shape(i).end());
    if (has_rows(op.input(i), op.shape(0)[0])) sizes.end()[-op.shape(i).rank()] = -1;
  }
  return Tensor::from(sizes);
}

}  // namespace

std::int64_t find_row_work(const Scan& scan) {
  const std::optional<Graph> wider = scan.batch_size() > 1 ? with_extra_row(scan) : std::nullopt;
  if (!wider || !scan.can_repeat(*wider)) return 0;
  return static_cast<std::int64_t>(work_of(*wider)) - scan.step_work;
}

void guard_all_but_batch_size(const Graph& step, const Scan& scan, ShapeTrace& trace) {
  std::vector<Operand> values;
  const auto add = [&](Value value) {
    values.push_back({*step.type(value), nullptr, trace.type_symbol(step.symbol(value))});
  };
  const auto pin_if_constant = [&](Value value) {
    if (step.known(value) != nullptr) trace.pin(step.symbol(value));
  };
  for (const Value result : step.results) {
    if (step.type(result)->shape.rank() > 1) add(result);
    pin_if_constant(result);
  }
  for (int i = 0; i < std::ssize(step.nodes); ++i) {
    const GraphNode& node = step.nodes[i];
    const bool is_sequence =
        node.op == parameter_op && std::ranges::count(scan.sequences, parameter_index(node)) > 0;
    if (is_sequence || step.known({i, 0}) != nullptr) continue;
    for (int output = 0; output < std::ssize(node.types.value()); ++output) add({i, output});
    if (definition_of(node.op).family != Family::view)
      std::ranges::for_each(node.inputs, pin_if_constant);
  }
  const GraphNode blank;
  trace.pin(
      ShapeTrace::derive(&trace, Operation(blank, values), "sizes but rows", sizes_without_batch)
          .symbol);
}

Graph with_dynamic_batch(const Scan& scan) {
  Graph step = with_extra_row(scan).value();
  for (GraphNode& node : step.nodes) {
    if (node.op != "Const") node.types.reset();
  }
  return step;
}

}  // namespace troupe
