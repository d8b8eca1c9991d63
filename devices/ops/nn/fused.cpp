#include "devices/ops/nn/fused.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/work.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

double attention_work(const Operation& op) {
  const auto [batches, heads, queries, keys, depth, value_depth] = Attention::of(op).sizes;
  return static_cast<double>(batches * heads * queries * keys) *
         (static_cast<double>(depth + value_depth) + work_of_an_exponential);
}

double parallel_ops_work(const Operation& op) {
  double work = 0;
  for (const Operation& member : ParallelOps::members_of(op)) work += estimate_work(member);
  return work;
}

/// This estimate avoids the layers' own shapes, which would take longer to infer than the rest of
/// the plan.
double separable_work(const Operation& op) {
  const Shape& out = op.output().shape;
  return static_cast<double>(out.elements(0, 3)) * op.attributes().get<float>("_pixel_work");
}

double scan_work(const Operation& op) {
  const Scan scan = Scan::of(op);
  return static_cast<double>(op.integer(op.input_count() - 1)) *
         scan.work_per_step(scan.rows_of(op));
}

/// The step is specialised, so only the number of steps and the batch size are open.
Types scan_types(const Operation& op) {
  const Scan scan = Scan::of(op);
  const std::int64_t steps = op.integer(op.input_count() - 1);
  const std::int64_t rows = scan.rows_of(op);
  require(steps > 0 && scan.is_profitable(steps, rows), "a scan cannot have {} steps of {} rows",
          steps, rows);
  for (const GraphNode& node : scan.step->nodes) {
    if (node.op != parameter_op) continue;
    const int index = parameter_index(node);
    TensorType type = scan.with_rows(node.types->front(), rows);
    if (std::ranges::count(scan.sequences, index) > 0) {
      type.shape = followed_by({std::max(op.shape(index)[0], steps)}, type.shape, 0);
    }
    op.require_type(index, type);
  }
  Types types;
  for (std::size_t i = 0; i < scan.next.size(); ++i) {
    TensorType& type =
        types.emplace_back(scan.with_rows(*scan.step->type(scan.step->results[i]), rows));
    if (scan.next[i] >= 0) {
      op.require_type(static_cast<int>(scan.next[i]), type);
    } else {
      type.shape = followed_by({scan.next[i] == Scan::stacked ? steps : 1}, type.shape, 0);
    }
  }
  return types;
}

}  // namespace

double work_of(const Graph& graph) {
  // Starting a kernel takes about 20 ns.
  constexpr double work_per_start = 1e3;
  double work = 0;
  for (const GraphNode& node : graph.nodes) {
    if (definition_of(node.op).family <= Family::view) continue;
    work += work_per_start + estimate_work(Operation(node, graph));
  }
  return work;
}

TanhGelu TanhGelu::of(const Operation& op) {
  return {op.attributes().get<float>("_linear"), op.attributes().get<float>("_cubic")};
}

Attributes TanhGelu::to_attributes() const {
  return {{"_linear", linear}, {"_cubic", cubic}};
}

LayerNorm LayerNorm::of(const Operation& op) {
  return {op.attributes().get<float>("_epsilon"), op.attributes().get<bool>("_centres"),
          op.attributes().get<bool>("_is_uniform")};
}

Attributes LayerNorm::to_attributes() const {
  return {{"_epsilon", epsilon}, {"_centres", centres}, {"_is_uniform", is_uniform}};
}

Attention Attention::of(const Operation& op) {
  enum Array : std::uint8_t { query, key, value, bias, out };
  enum Role : std::uint8_t { batch, head, row, column };
  const Ints& axes = op.attributes().get<Ints>("_axes");
  const auto axis = [&](int array, int role) { return static_cast<int>(axes[(4 * array) + role]); };
  const auto shape = [&](int array) -> const Shape& {
    return array == out ? op.output().shape : op.shape(array);
  };
  const auto size = [&](int array, int role) -> std::int64_t {
    return axis(array, role) < 0 ? 1 : shape(array)[axis(array, role)];
  };
  const auto layout = [&](int array) {
    const auto stride = [&](int role) -> std::int64_t {
      if (size(array, role) == 1) return 0;
      return shape(array).elements(axis(array, role) + 1, shape(array).rank());
    };
    return Layout{stride(batch), stride(head), stride(row), stride(column)};
  };
  return {{size(out, batch), size(out, head), size(out, row), size(key, row), size(key, column),
           size(out, column)},
          op.attributes().get<float>("_scale"),
          layout(query),
          layout(key),
          layout(value),
          layout(bias),
          layout(out)};
}

Attributes Attention::attributes_for(float scale, const AllAxes& axes) {
  Ints flat;
  for (const Axes& each : axes) flat.insert(flat.end(), each.begin(), each.end());
  return {{"_scale", scale}, {"_axes", flat}};
}

std::vector<Operation> Separable::layers_of(const Operation& op) {
  const Graph& graph = *op.attributes().get<GraphPtr>("_layers");
  std::vector<Operation> layers;
  for (const GraphNode& node : graph.nodes) {
    if (node.inputs.empty()) continue;
    std::vector<Operand> operands;
    operands.reserve(node.inputs.size());
    operands.push_back(layers.empty() ? op.operand(0) : Operand{layers.back().output()});
    for (const Value input : std::span(node.inputs).subspan(1)) {
      const Tensor* weights = graph.constant(input);
      operands.push_back(weights != nullptr ? Operand{type_of(*weights), weights} : op.operand(1));
    }
    Operation& layer = layers.emplace_back(node, std::move(operands));
    layer.set_outputs(infer_types(layer));
  }
  return layers;
}

Attributes Separable::to_attributes() const {
  double pixel_work = 0;
  double pixels = 1;
  // Going back from the last layer, `pixels` is how many pixels a layer has for one output pixel.
  for (const GraphNode& node : std::views::reverse(layers->nodes)) {
    if (node.inputs.empty()) continue;
    pixel_work += pixels * static_cast<double>(layers->type(node.inputs[1])->shape.elements());
    for (const std::int64_t stride : node.attributes.get<Ints>("strides")) {
      pixels *= static_cast<double>(stride);
    }
  }
  return {{"_layers", layers}, {"_pixel_work", static_cast<float>(pixel_work)}};
}

Scan Scan::of(const Operation& op) {
  const Attributes& attributes = op.attributes();
  return {attributes.get<GraphPtr>("_step"), attributes.get<std::int64_t>("_step_work"),
          attributes.get<std::int64_t>("_row_work"), attributes.get<Ints>("_next"),
          attributes.get<Ints>("_sequences")};
}

Attributes Scan::to_attributes() const {
  return {{"_step", step},
          {"_step_work", step_work},
          {"_row_work", row_work},
          {"_next", next},
          {"_sequences", sequences}};
}

bool Scan::can_repeat(const Graph& other) const {
  return std::ranges::all_of(other.nodes, [&](const GraphNode& node) {
    if (node.op != parameter_op) return true;
    const auto source = std::ranges::find(next, parameter_index(node));
    return source == next.end() ||
           *other.type(other.results[source - next.begin()]) == node.types->front();
  });
}

std::int64_t Scan::batch_size() const {
  for (const Value result : step->results) {
    if (const Shape& shape = step->type(result)->shape; shape.rank() > 1) return shape[0];
  }
  return 0;
}

std::int64_t Scan::rows_of(const Operation& op) const {
  const std::int64_t own = batch_size();
  if (row_work == 0) return own;
  for (const GraphNode& node : step->nodes) {
    if (node.op != parameter_op || !has_rows(node.types->front(), own)) continue;
    const int index = parameter_index(node);
    return op.shape(index)[static_cast<int>(std::ranges::count(sequences, index))];
  }
  return own;
}

TensorType Scan::with_rows(TensorType type, std::int64_t rows) const {
  if (has_rows(type, batch_size())) type.shape = type.shape.with(0, rows);
  return type;
}

double Scan::work_per_step(std::int64_t rows) const {
  return static_cast<double>(step_work) +
         (static_cast<double>(row_work) * static_cast<double>(rows - batch_size()));
}

bool Scan::is_profitable(std::int64_t steps, std::int64_t rows) const {
  // A scan is one kernel, which cannot pause for other runs, so it is limited to about 50 ms.
  constexpr double max_work = 2.5e9;
  // A While hands its values on by reference, and a scan copies them.
  constexpr double work_per_byte = 4;
  constexpr double least_work = 1e5;
  double bytes = 0;
  for (const Value result : step->results) {
    bytes += static_cast<double>(with_rows(*step->type(result), rows).byte_size());
  }
  const double work = work_per_step(rows);
  return static_cast<double>(steps) * work <= max_work &&
         bytes * work_per_byte <= std::max(work, least_work);
}

std::vector<Operation> ParallelOps::members_of(const Operation& op) {
  std::vector<Operation> members;
  int input = 0;
  auto output = op.outputs().begin();
  for (const GraphNode& node : op.attributes().get<GraphPtr>("_members")->nodes) {
    if (node.op == parameter_op) continue;
    std::vector<Operand> operands;
    while (operands.size() < node.inputs.size()) operands.push_back(op.operand(input++));
    const auto end = output + std::ssize(node.types.value());
    members.emplace_back(node, std::move(operands)).set_outputs({output, end});
    output = end;
  }
  return members;
}

Attributes ParallelOps::to_attributes() const {
  return {{"_members", members}};
}

// The ops without shape rules take the types of the nodes that they replace.
OpRegistrations fused_ops() {
  return {
      {"_Attention(query, key, value: T, bias: N*T) -> output: T",
       Family::own_kernel,
       {},
       Trait::none,
       attention_work},
      {"_Gelu|_TanhGelu(x: T) -> y: T", Family::own_kernel, {}, Trait::none, exponential_work},
      {"_LayerNorm(x, scale, offset: T) -> y: T", Family::own_kernel},
      {"_ParallelOps(input: Tin...) -> output: Tout...",
       Family::own_kernel,
       {},
       Trait::none,
       parallel_ops_work},
      {"_Scan(input: Tin..., steps: int32) -> output: Tout...", scan_types, Trait::none, scan_work},
      {"_Separable(input: T, residual: N*T) -> output: T",
       Family::own_kernel,
       {},
       Trait::none,
       separable_work},
  };
}

}  // namespace troupe
