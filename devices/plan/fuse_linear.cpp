#include <functional>

#include "devices/ops/linear.hpp"
#include "devices/plan/lower_batch_norms.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/rewriter.hpp"

namespace troupe {
namespace {

using Activation = Epilogue::Activation;

bool is_convolution(const GraphNode& node) {
  return node.op == "Conv2D" || node.op == "Conv3D" || node.op == "DepthwiseConv2dNative";
}

bool has_channels_first(const GraphNode& node) {
  return node.attributes.get("data_format", std::string()).starts_with("NC");
}

/// Combines each of `values` with the entry of `factors` for its channel, which runs fastest.
template <class Combine>
Tensor per_channel(const Tensor& values, std::span<const float> factors, Combine combine) {
  const auto source = values.values<float>();
  return Tensor::build(DType::float32, values.shape(), [&](void* memory) {
    auto* target = static_cast<float*>(memory);
    for (std::size_t row = 0; row < source.size(); row += factors.size()) {
      for (std::size_t i = 0; i < factors.size(); ++i) {
        target[row + i] = combine(source[row + i], factors[i]);
      }
    }
  });
}

// Each absorption emits a new copy of the linear node in place of its reader, where the reader's
// other input exists already. The earlier copies are left dead, and pruned at the end.
class LinearFuser {
 public:
  explicit LinearFuser(const Graph& graph)
      : graph_(&graph), readers_(count_readers(graph)), rewriter_(graph) {}

  Graph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      GraphNode node = rewriter_.translated(i);
      if (is_linear(node) && is_convolution(node)) absorb_padding(node);
      std::optional<GraphNode> fused = fuse_into_producer(i, node);
      rewriter_.emit(i, fused ? std::move(*fused) : std::move(node));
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
    if (is_batched && (op.shape(1).rank() > 2 || MatrixProduct::of(op).transpose_a)) return false;
    return op.output().dtype == DType::float32 && !has_channels_first(node) &&
           op.shape(0).elements() > 0 && op.output().shape.elements() > 0;
  }

  void absorb_padding(GraphNode& convolution) {
    const GraphNode& pad = target().nodes[convolution.inputs[0].node];
    if (pad.op != "Pad" || convolution.attributes.get<std::string>("padding") != "VALID") return;
    const Operation operation(pad, target());
    if (operation.shape(0).rank() != 4 || operation.constant(1) == nullptr) return;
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

  std::optional<GraphNode> fuse_into_producer(int index, const GraphNode& reader) {
    if (!reader.types || reader.inputs.size() > 2) return {};
    for (int side = 0; side < std::ssize(reader.inputs); ++side) {
      if (readers_[graph_->nodes[index].inputs[side].node] != 1) continue;
      const GraphNode& producer = target().nodes[reader.inputs[side].node];
      if (!is_linear(producer) || producer.types != reader.types) continue;
      GraphNode linear = producer;
      Epilogue epilogue = Epilogue::of(linear.attributes);
      if (epilogue.activation != Activation::none || !absorb(reader, side, linear, epilogue)) {
        continue;
      }
      epilogue.store(linear.attributes);
      return linear;
    }
    return {};
  }

  bool absorb(const GraphNode& reader, int side, GraphNode& linear, Epilogue& epilogue) {
    if (reader.op == "Relu" || reader.op == "Relu6") {
      epilogue.activation = reader.op == "Relu" ? Activation::relu : Activation::relu6;
      return true;
    }
    if (epilogue.residual || reader.inputs.size() != 2 || has_channels_first(reader)) return false;
    const Value other = reader.inputs[1 - side];
    const bool varies_by_channel = is_per_channel(target().type(other)->shape, linear);
    if (reader.op == "Mul") return varies_by_channel && absorb_scale(other, linear, epilogue);
    if (reader.op != "AddV2" && reader.op != "Add" && reader.op != "BiasAdd") return false;
    if (varies_by_channel && absorb_offset(other, linear, epilogue)) return true;
    if (*target().type(other) != linear.types->front()) return false;
    linear.inputs.push_back(other);
    epilogue.residual = true;
    return true;
  }

  static bool is_per_channel(const Shape& shape, const GraphNode& linear) {
    const Shape& result = linear.types->front().shape;
    return shape.rank() > 0 && shape[shape.rank() - 1] == result[result.rank() - 1] &&
           shape.elements() == shape[shape.rank() - 1];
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
    for (Value& input : scaled) input = combine(input, scale, std::multiplies());
    return true;
  }

  bool absorb_offset(Value offset, GraphNode& linear, Epilogue& epilogue) {
    if (!epilogue.bias) {
      linear.inputs.push_back(offset);
      epilogue.bias = true;
      return true;
    }
    Value& bias = linear.inputs[Epilogue::bias_input];
    if (target().constant(bias) == nullptr || target().constant(offset) == nullptr) return false;
    bias = combine(bias, offset, std::plus());
    return true;
  }

  template <class Combine>
  Value combine(Value values, Value factors, Combine how) {
    return target().add_constant(
        target().nodes[values.node].name,
        per_channel(*target().constant(values), target().constant(factors)->values<float>(), how));
  }

  const Graph* graph_;
  std::vector<int> readers_;
  Rewriter rewriter_;
};

}  // namespace

Graph fuse_linear(const Graph& graph) {
  const std::optional<Graph> lowered = lower_batch_norms(graph);
  return LinearFuser(lowered ? *lowered : graph).run();
}

}  // namespace troupe
