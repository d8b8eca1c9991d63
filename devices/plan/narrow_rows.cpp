#include "devices/plan/narrow_rows.hpp"

#include <algorithm>
#include <array>

#include "devices/ops/registry.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// Whether it can mix rows only in ways that show in the shapes of its outputs.
bool keeps_rows_apart(const Operation& op, const Operation& whole) {
  constexpr std::array<std::string_view, 9> plain{
      "Cast", "ConcatV2", "Pack", "Select", "SelectV2", "Softmax", "Split", "SplitV", "Tile"};
  if (op.op() == "MatMul") {
    return !op.attributes().get("transpose_a", false) && op.input(1) == whole.input(1);
  }
  if (op.op() == "StridedSlice") {
    return std::ranges::all_of(op.ints(3), [](std::int64_t stride) { return stride == 1; });
  }
  return definition_of(op.op()).family == Family::elementwise ||
         std::ranges::count(plain, op.op()) > 0;
}

bool takes_rows(const Operation& op, const Operation& whole) {
  return op.input_types() != whole.input_types();
}

}  // namespace

std::optional<Graph> narrow_rows(const Graph& graph, std::int64_t rows, std::int64_t kept) {
  const auto has_rows = [&](const TensorType& type) {
    return type.shape.rank() > 1 && type.shape[0] == rows;
  };
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    const Operation whole(graph.nodes[i], graph);
    const Operation op(node, rewriter.target());
    const bool is_parameter = node.op == parameter_op;
    if (is_parameter ? has_rows(whole.output()) : takes_rows(op, whole)) {
      if (!std::ranges::all_of(*node.types, has_rows)) return {};
      for (TensorType& type : *node.types) type.shape = type.shape.with(0, kept);
      if (definition_of(node.op).family == Family::view) {
        node = reshape_node(rewriter.target(), node.name, node.inputs[0], op.output().shape);
      } else if (!is_parameter) {
        bool fits = false;
        const auto check = [&] {
          fits = keeps_rows_apart(op, whole) && infer_types(op) == node.types;
        };
        if (!attempt(check).ok() || !fits) return {};
      }
    }
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace troupe
