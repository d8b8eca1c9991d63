#include <algorithm>
#include <functional>

#include "devices/core/shared_constants.hpp"
#include "devices/ops/math/einsum.hpp"
#include "devices/ops/math/matmul.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/fusion/fusion.hpp"
#include "devices/plan/fusion/lower_batch_norms.hpp"
#include "devices/plan/fusion/pattern_match.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "devices/plan/passes/shape_trace.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

using Activation = Epilogue::Activation;

bool is_convolution(const GraphNode& node) {
  return definition_of(node.op).has(Trait::convolution);
}

bool has_channels_first(const GraphNode& node) {
  return node.attributes.get("data_format", std::string()).starts_with("NC");
}

bool is_reshape(const GraphNode& node) {
  return node.types && definition_of(node.op).has(Trait::reshape);
}

bool is_absorbable(const GraphNode& node) {
  constexpr std::array ops{"Add", "AddV2", "BiasAdd", "Mul", "Relu", "Relu6"};
  return node.types && std::ranges::count(ops, node.op) > 0 && !has_channels_first(node);
}

/// Whether input 0, broadcast to the shape of input 1, has exactly one element for each channel of
/// input 2.
bool has_one_per_channel(const Operation& op) {
  const Shape& operand = op.shape(0);
  const auto* first = std::ranges::find_if(operand, [](std::int64_t size) { return size != 1; });
  return operand.elements() == op.shape(2).end()[-1] &&
         std::equal(first, operand.end(), op.shape(1).end() - (operand.end() - first));
}

Operand output_of(const GraphNode& node) {
  return {node.types.value()[0], nullptr, node.symbols.empty() ? no_symbol : node.symbols[0]};
}

// Each fusion emits a new copy of the matmul or convolution at the position of its reader, where
// the reader's other input already exists. The earlier copies are dead, and are pruned at the end.
class EpilogueFuser {
 public:
  EpilogueFuser(const Graph& graph, EpilogueFusionOptions options)
      : graph_(&graph), options_(options), readers_(count_readers(graph)), rewriter_(graph) {}

  Graph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      GraphNode node = rewriter_.translated(i);
      if (node.op == "Einsum" && node.types) rewrite_as_matmul(node);
      if (is_linear(node) && is_convolution(node)) absorb_padding(node);
      if (!fuse_into_producer(i, node)) rewriter_.emit(i, std::move(node));
    }
    return rewriter_.finish();
  }

 private:
  Graph& target() { return rewriter_.target(); }

  bool is_linear(const GraphNode& node) {
    const bool is_batched = node.op == "BatchMatMulV2";
    if (!node.types || (node.op != "MatMul" && !is_batched && !is_convolution(node))) return false;
    const Operation op(node, target());
    // With one matrix of weights, a batch is only more rows.
    if (is_batched && (op.shape(1).rank() > 2 || MatMulDims::of(op).transpose_a)) return false;
    const DType dtype = op.output().dtype;
    return (dtype == DType::float32 || (options_.with_halves && is_half(dtype))) &&
           !has_channels_first(node) && op.shape(0).elements() > 0 &&
           op.output().shape.elements() > 0;
  }

  /// A dense layer is often an Einsum, which takes no epilogue.
  void rewrite_as_matmul(GraphNode& node) {
    const Operation op(node, target());
    if (op.input_count() != 2 || op.shape(0).rank() < 2 || op.shape(1).rank() != 2 ||
        !produces_floats(node)) {
      return;
    }
    const Einsum equation = Einsum::of(op);
    Einsum::Labels labels = equation.inputs[0];
    const Einsum::Labels& weights = equation.inputs[1];
    const bool is_transposed = weights[1] == labels.back();
    const int columns = weights[is_transposed ? 0 : 1];
    if (weights[is_transposed ? 1 : 0] != labels.back() || labels.back() < 0 ||
        equation.sizes.size() != labels.size() + 1 || std::ranges::count(labels, columns) > 0) {
      return;
    }
    labels.back() = columns;
    if (labels != equation.output) return;
    node.op = "BatchMatMulV2";
    node.attributes = {{"adj_y", is_transposed}};
  }

  void absorb_padding(GraphNode& convolution) {
    const GraphNode& pad = target().nodes[convolution.inputs[0].node];
    if (pad.op != "Pad" || convolution.attributes.get<std::string>("padding") != "VALID") return;
    const Operation operation(pad, target());
    if (operation.shape(0).rank() != 4 || target().constant(pad.inputs[1]) == nullptr) return;
    const Ints pads = operation.ints(1);
    const Shape& filter = target().type(convolution.inputs[1])->shape;
    // oneDNN's fast kernels need the padding to be smaller than the window.
    if (pads[0] + pads[1] + pads[6] + pads[7] > 0 || std::max(pads[2], pads[3]) >= filter[0] ||
        std::max(pads[4], pads[5]) >= filter[1] || operation.shape(0).elements() == 0) {
      return;
    }
    convolution.inputs[0] = pad.inputs[0];
    convolution.attributes.set("padding", std::string("EXPLICIT"));
    convolution.attributes.set("explicit_paddings", pads);
  }

  /// The replacement of the old `value`, looking through reshapes, unless it has other readers.
  std::optional<Value> single_reader_source(Value value) {
    for (; readers_[value.node] == 1; value = graph_->nodes[value.node].inputs[0]) {
      if (is_reshape(graph_->nodes[value.node])) continue;
      const Value source = rewriter_.translate(value);
      const GraphNode& node = target().nodes[source.node];
      // An earlier fusion may have left a reshape, which has no other reader either.
      return is_reshape(node) ? node.inputs[0] : source;
    }
    return {};
  }

  bool fuse_into_producer(int index, const GraphNode& reader) {
    if (!is_absorbable(reader)) return false;
    const TensorType& type = reader.types->front();
    for (int side = 0; side < std::ssize(reader.inputs); ++side) {
      const std::optional<Value> source = single_reader_source(graph_->nodes[index].inputs[side]);
      if (!source || !is_linear(target().nodes[source->node]) ||
          *target().type(reader.inputs[side]) != type) {
        continue;
      }
      GraphNode linear = target().nodes[source->node];
      Epilogue epilogue = Epilogue::of(linear.attributes);
      if (epilogue.activation != Activation::none || !absorb(reader, side, linear, epilogue)) {
        continue;
      }
      epilogue.store(linear.attributes);
      const Value fused = target().add(std::move(linear));
      // Types that are equal now stay so only if they have one symbol.
      const bool is_same = target().symbol(fused) == graph_->symbol({index, 0});
      rewriter_.replace(index, {is_same ? reshaped(fused, type.shape, reader.symbols)
                                        : view_of(fused, type.shape, reader.symbols)});
      return true;
    }
    return false;
  }

  bool absorb(const GraphNode& reader, int side, GraphNode& linear, Epilogue& epilogue) {
    if (reader.op == "Relu" || reader.op == "Relu6") {
      epilogue.activation = reader.op == "Relu" ? Activation::relu : Activation::relu6;
      return true;
    }
    const Value other = reader.inputs[1 - side];
    const Shape result = linear.types->front().shape;
    const std::int64_t channels = result[result.rank() - 1];
    // With one row, a residual has the shape of a bias, but must not take the bias's place.
    const bool is_residual = !epilogue.residual && *target().type(other) == reader.types->front() &&
                             target().constant(other) == nullptr;
    if (!is_residual && is_per_channel(other, reader, linear)) {
      const Value vector = reshaped(other, {channels}, {no_symbol});
      // After a reshape, broadcasting no longer guarantees that the channels agree.
      const bool is_reshaped = result != reader.types->front().shape;
      if (is_reshaped) add_pinned_symbol(linear, target().symbol(linear.inputs[1]));
      if (is_reshaped || vector != other) add_pinned_symbol(linear, target().symbol(other));
      if (reader.op == "Mul") return !epilogue.residual && absorb_scale(vector, linear, epilogue);
      if (absorb_offset(vector, linear, epilogue)) return true;
    }
    if (reader.op == "Mul" || epilogue.residual || *target().type(other) != reader.types->front()) {
      return false;
    }
    linear.inputs.push_back(reshaped(other, result, linear.symbols));
    epilogue.residual = true;
    return true;
  }

  bool is_per_channel(Value value, const GraphNode& reader, const GraphNode& linear) {
    const GraphNode blank;
    const Operation shapes(blank, {{*target().type(value), nullptr, target().symbol(value)},
                                   output_of(reader),
                                   output_of(linear)});
    // Behind a reshape, a width that varies may fit at some sizes only.
    const bool may_vary =
        shapes.shape(1) != shapes.shape(2) && target().symbol(linear.inputs[1]) != no_symbol;
    return ShapeTrace::guard(may_vary ? options_.trace : nullptr, shapes, "per channel",
                             has_one_per_channel);
  }

  Value reshaped(Value value, const Shape& shape, const std::vector<int>& symbols) {
    if (target().type(value)->shape == shape) return value;
    const std::string name = target().nodes[value.node].name;
    if (const Tensor* constant = target().constant(value)) {
      return target().add_constant(name, constant->reshaped(shape));
    }
    return view_of(value, shape, symbols);
  }

  Value view_of(Value value, const Shape& shape, const std::vector<int>& symbols) {
    GraphNode view = reshape_node(target(), target().nodes[value.node].name, value, shape);
    view.symbols = symbols.empty() ? std::vector{no_symbol} : symbols;
    return target().add(std::move(view));
  }

  bool absorb_scale(Value scale, GraphNode& linear, const Epilogue& epilogue) {
    if (target().constant(scale) == nullptr || linear.attributes.get("transpose_b", false) ||
        linear.attributes.get("adj_y", false)) {
      return false;
    }
    // The weights, and the bias if there is one.
    const std::span scaled(linear.inputs.begin() + 1, epilogue.bias ? 2 : 1);
    for (const Value input : scaled) {
      if (target().constant(input) == nullptr) return false;
    }
    const Tensor factors = as_float32(scale);
    for (Value& input : scaled.subspan(options_.defers_scales ? 1 : 0)) {
      input = add_replacement(input, scale_channels(as_float32(input), factors));
    }
    if (options_.defers_scales) {
      const Tensor* earlier = deferred_scale(linear.attributes);
      linear.attributes.set(std::string(deferred_scale_attribute),
                            earlier != nullptr ? scale_channels(*earlier, factors) : factors);
    }
    return true;
  }

  bool absorb_offset(Value offset, GraphNode& linear, Epilogue& epilogue) {
    if (!epilogue.bias) {
      linear.inputs.insert(linear.inputs.begin() + Epilogue::bias_input, offset);
      epilogue.bias = true;
      return true;
    }
    Value& bias = linear.inputs[Epilogue::bias_input];
    if (target().constant(bias) == nullptr || target().constant(offset) == nullptr) return false;
    std::vector<float> sums = constant_floats(target(), bias);
    std::ranges::transform(sums, constant_floats(target(), offset), sums.begin(), std::plus());
    bias = add_replacement(bias, Tensor::from(sums));
    return true;
  }

  Tensor as_float32(Value constant) {
    return target().constant(constant)->converted(DType::float32);
  }

  /// A new constant with the name and the dtype of `old`.
  Value add_replacement(Value old, const Tensor& values) {
    return target().add_constant(target().nodes[old.node].name,
                                 interned(rounded(values, target().type(old)->dtype)));
  }

  const Graph* graph_;
  EpilogueFusionOptions options_;
  std::vector<int> readers_;
  Rewriter rewriter_;
};

}  // namespace

Graph fuse_epilogues(const Graph& graph, EpilogueFusionOptions options) {
  const std::optional<Graph> lowered = lower_batch_norms(graph, options.with_halves);
  return EpilogueFuser(lowered ? *lowered : graph, options).run();
}

}  // namespace troupe
