#include <functional>

#include "devices/ops/linear.hpp"
#include "devices/plan/lower_batch_norms.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

using Activation = Epilogue::Activation;

bool is_convolution(const GraphNode& node) {
  return node.op == "Conv2D" || node.op == "Conv3D" || node.op == "DepthwiseConv2dNative";
}

bool has_channels_first(const GraphNode& node) {
  return node.attributes.get("data_format", std::string()).starts_with("NC");
}

bool is_reshape(const GraphNode& node) {
  return node.types && (node.op == "Reshape" || node.op == "Squeeze" || node.op == "ExpandDims");
}

bool is_absorbable(const GraphNode& node) {
  constexpr std::array ops{"Add", "AddV2", "BiasAdd", "Mul", "Relu", "Relu6"};
  return node.types && std::ranges::count(ops, node.op) > 0 && !has_channels_first(node);
}

/// Whether `operand`, broadcast to `result`, repeats after `channels` elements that are all its
/// own.
bool is_per_channel(const Shape& operand, const Shape& result, std::int64_t channels) {
  const auto* first = std::ranges::find_if(operand, [](std::int64_t size) { return size != 1; });
  return operand.elements() == channels &&
         std::equal(first, operand.end(), result.end() - (operand.end() - first));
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
  LinearFuser(const Graph& graph, bool with_halves)
      : graph_(&graph),
        with_halves_(with_halves),
        readers_(count_readers(graph)),
        rewriter_(graph) {}

  Graph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      GraphNode node = rewriter_.translated(i);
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
    if (is_batched && (op.shape(1).rank() > 2 || MatrixProduct::of(op).transpose_a)) return false;
    const DType dtype = op.output().dtype;
    return (dtype == DType::float32 || (with_halves_ && is_half(dtype))) &&
           !has_channels_first(node) && op.shape(0).elements() > 0 &&
           op.output().shape.elements() > 0;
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

  /// What stands for the old `value`, without its reshapes. Absent if something else reads it.
  std::optional<Value> private_source(Value value) {
    for (; readers_[value.node] == 1; value = graph_->nodes[value.node].inputs[0]) {
      if (is_reshape(graph_->nodes[value.node])) continue;
      const Value source = rewriter_.translate(value);
      const GraphNode& node = target().nodes[source.node];
      // An earlier absorption leaves one, which is as private as what it replaced.
      return is_reshape(node) ? node.inputs[0] : source;
    }
    return {};
  }

  bool fuse_into_producer(int index, const GraphNode& reader) {
    if (!is_absorbable(reader)) return false;
    const TensorType& type = reader.types->front();
    for (int side = 0; side < std::ssize(reader.inputs); ++side) {
      const std::optional<Value> source = private_source(graph_->nodes[index].inputs[side]);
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
      rewriter_.replace(index, {reshaped(target().add(std::move(linear)), type.shape)});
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
    // With one row, a residual has the shape of a bias, and should leave that place free.
    const bool is_residual = !epilogue.residual && *target().type(other) == reader.types->front() &&
                             target().constant(other) == nullptr;
    if (!is_residual &&
        is_per_channel(target().type(other)->shape, reader.types->front().shape, channels)) {
      const Value vector = reshaped(other, {channels});
      if (reader.op == "Mul") return !epilogue.residual && absorb_scale(vector, linear, epilogue);
      if (absorb_offset(vector, linear, epilogue)) return true;
    }
    if (reader.op == "Mul" || epilogue.residual || *target().type(other) != reader.types->front()) {
      return false;
    }
    linear.inputs.push_back(reshaped(other, result));
    epilogue.residual = true;
    return true;
  }

  Value reshaped(Value value, const Shape& shape) {
    if (target().type(value)->shape == shape) return value;
    const std::string name = target().nodes[value.node].name;
    if (const Tensor* constant = target().constant(value)) {
      return target().add_constant(name, constant->reshaped(shape));
    }
    return target().add(reshape_node(target(), name, value, shape));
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
      linear.inputs.insert(linear.inputs.begin() + Epilogue::bias_input, offset);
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
    const auto wide = [&](Value value) {
      return target().constant(value)->converted(DType::float32);
    };
    const Tensor by_channel = wide(factors);
    return target().add_constant(target().nodes[values.node].name,
                                 rounded(per_channel(wide(values), by_channel.values<float>(), how),
                                         target().type(values)->dtype));
  }

  const Graph* graph_;
  bool with_halves_;
  std::vector<int> readers_;
  Rewriter rewriter_;
};

}  // namespace

Graph fuse_linear(const Graph& graph, bool with_halves) {
  const std::optional<Graph> lowered = lower_batch_norms(graph, with_halves);
  return LinearFuser(lowered ? *lowered : graph, with_halves).run();
}

}  // namespace troupe
