#include "devices/ops/fused.hpp"

#include "devices/ops/registry.hpp"
#include "devices/ops/work.hpp"

namespace troupe {
namespace {

Ints ints_of(const Attention::Layout& layout) {
  return {layout.batch, layout.head, layout.row, layout.column};
}

double attention_work(const Operation& op) {
  const auto [batches, heads, queries, keys, depth, value_depth] = Attention::of(op).sizes;
  return static_cast<double>(batches * heads * queries * keys) *
         (static_cast<double>(depth + value_depth) + work_of_an_exponential);
}

double work_of(const Graph& graph) {
  // About 20 ns.
  constexpr double work_per_start = 1e3;
  double work = 0;
  for (const GraphNode& node : graph.nodes) {
    if (definition_of(node.op).family <= Family::view) continue;
    work += work_per_start + estimate_work(Operation(node, graph));
  }
  return work;
}

}  // namespace

LayerNorm LayerNorm::of(const Operation& op) {
  return {op.attributes().get<float>("_epsilon"), op.attributes().get<bool>("_centres")};
}

Attributes LayerNorm::to_attributes() const {
  return {{"_epsilon", epsilon}, {"_centres", centres}};
}

Attention Attention::of(const Operation& op) {
  const Attributes& attributes = op.attributes();
  const auto layout = [&](std::string_view name) {
    const Ints& strides = attributes.get<Ints>(name);
    return Layout{strides[0], strides[1], strides[2], strides[3]};
  };
  const Ints& sizes = attributes.get<Ints>("_sizes");
  return {{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]},
          attributes.get<float>("_scale"),
          layout("_query"),
          layout("_key"),
          layout("_value"),
          layout("_bias"),
          layout("_out")};
}

Attributes Attention::to_attributes() const {
  const auto [batches, heads, queries, keys, depth, value_depth] = sizes;
  return {{"_sizes", Ints{batches, heads, queries, keys, depth, value_depth}},
          {"_scale", scale},
          {"_query", ints_of(query)},
          {"_key", ints_of(key)},
          {"_value", ints_of(value)},
          {"_bias", ints_of(bias)},
          {"_out", ints_of(out)}};
}

Separable Separable::of(const Operation& op) {
  return {op.attributes().get<GraphPtr>("_layers")};
}

Attributes Separable::to_attributes() const {
  return {{"_layers", layers}};
}

Scan Scan::of(const Operation& op) {
  const Attributes& attributes = op.attributes();
  return {attributes.get<GraphPtr>("_step"), attributes.get<std::int64_t>("_steps"),
          attributes.get<Ints>("_next"), attributes.get<Ints>("_sequences")};
}

Attributes Scan::to_attributes() const {
  return {{"_step", step}, {"_steps", steps}, {"_next", next}, {"_sequences", sequences}};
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

double Scan::work() const {
  return static_cast<double>(steps) * work_of(*step);
}

Abreast Abreast::of(const Operation& op) {
  return {op.attributes().get<GraphPtr>("_members")};
}

Attributes Abreast::to_attributes() const {
  return {{"_members", members}};
}

// They have no shape rules, because the passes that write them know their types.
OpDefinitions fused_ops() {
  return {
      {.name = Abreast::op,
       .arity = {Arity::any, Arity::any},
       .family = Family::own_kernel,
       .multiply_adds = [](const Operation& op) { return work_of(*Abreast::of(op).members); }},
      {.name = Attention::op,
       .arity = {Arity::any},
       .family = Family::own_kernel,
       .multiply_adds = attention_work},
      {.name = gelu_op,
       .arity = {1},
       .family = Family::own_kernel,
       .multiply_adds = exponential_work},
      {.name = LayerNorm::op, .arity = {3}, .family = Family::own_kernel},
      {.name = Scan::op,
       .arity = {Arity::any, Arity::any},
       .family = Family::own_kernel,
       .multiply_adds = [](const Operation& op) { return Scan::of(op).work(); }},
      {.name = Separable::op,
       .arity = {Arity::any},
       .family = Family::own_kernel,
       .multiply_adds = [](const Operation& op) { return work_of(*Separable::of(op).layers); }},
  };
}

}  // namespace troupe
