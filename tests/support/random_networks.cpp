#include "tests/support/random_networks.hpp"

#include <random>
#include <set>

#include "devices/cpu/cpu_device.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_builder.hpp"
#include "tests/support/seeds.hpp"

namespace troupe::test {
namespace {

constexpr int channels = 8;

/// Stacks random layers on [batch, length, channels].
class RandomNetwork : public Builder {
 public:
  explicit RandomNetwork(std::mt19937& random) : Builder(2), random_(&random) {
    constexpr std::array layers{
        &RandomNetwork::dense,      &RandomNetwork::flat_dense, &RandomNetwork::layer_norm,
        &RandomNetwork::attention,  &RandomNetwork::separable,  &RandomNetwork::positions,
        &RandomNetwork::resize,     &RandomNetwork::branch,     &RandomNetwork::growing_loop,
        &RandomNetwork::recurrence, &RandomNetwork::selection,  &RandomNetwork::regrouped,
        &RandomNetwork::padded};
    Value x = in[0];
    for (int depth = 1 + below(4); depth > 0; --depth) {
      x = op("Tanh", {(this->*layers[below(layers.size())])(x)});
    }
    // Its kernel stays the same for as long as the template does.
    graph.results = {x, op("LogSoftmax", {in[1]})};
  }

 private:
  int below(std::size_t limit) { return static_cast<int>((*random_)() % limit); }
  bool flip() { return below(2) == 1; }
  Value weights(const Shape& shape) { return graph.add_constant("w", noise(shape, (*random_)())); }
  Value real(float value) { return graph.add_constant("real", Tensor::scalar(value)); }
  Value list(const std::vector<int>& values) { return graph.add_constant("list", ints(values)); }
  Value size(Value x, int axis) {
    return op("GatherV2", {op("Shape", {x}), number(axis), number(0)});
  }
  Value as_real(Value x) { return op("Cast", {x}, {{"DstT", DType::float32}}); }
  Value swapped(Value x, const std::vector<int>& order) {
    return op("Transpose", {x, list(order)});
  }

  Value dense(Value x) {
    const Value w = weights({channels, channels});
    Value y = op("Einsum", {x, w}, {{"equation", flip() ? "bti,io->bto" : "bti,oi->bto"}});
    y = op("AddV2", {op("Mul", {y, weights({channels})}), weights({channels})});
    return flip() ? op("Relu", {op("AddV2", {y, x})}) : y;
  }

  Value flat_dense(Value x) {
    const Value rows = op("Reshape", {x, list({-1, channels})});
    const Value y =
        op("Reshape", {op("MatMul", {rows, weights({channels, channels})}), op("Shape", {x})});
    return op("AddV2", {op("BiasAdd", {y, weights({channels})}), x});
  }

  /// A product whose width is the length, with a bias that fits it only by chance.
  Value regrouped(Value x) {
    const Value rows = op("Reshape", {x, list({-1, channels})});
    const Value pairs =
        op("MatMul", {weights({channels, channels}), rows}, {{"transpose_b", true}});
    return op("AddV2", {op("Reshape", {pairs, op("Shape", {x})}), weights({channels})});
  }

  Value layer_norm(Value x) {
    const bool is_over_length = flip();
    if (is_over_length) x = swapped(x, {0, 2, 1});
    const auto mean = [&](Value y) { return op("Mean", {y, number(-1)}, {{"keep_dims", true}}); };
    const Value variance = mean(op("SquaredDifference", {x, mean(x)}));
    const Value y =
        op("Mul", {op("Sub", {x, mean(x)}), op("Rsqrt", {op("AddV2", {variance, real(0.1F)})})});
    return is_over_length ? swapped(y, {0, 2, 1}) : op("Mul", {y, weights({channels})});
  }

  Value attention(Value x) {
    const Value shape = op("Pack", {size(x, 0), size(x, 1), number(2), number(channels / 2)});
    const Value heads = swapped(op("Reshape", {x, shape}), {0, 2, 1, 3});
    Value scores = op("BatchMatMulV2", {heads, heads}, {{"adj_y", true}});
    scores = op("RealDiv", {scores, op("Sqrt", {as_real(size(x, 1 + below(2)))})});
    if (flip())
      scores = op("AddV2", {scores, as_real(op("Range", {number(0), size(x, 1), number(1)}))});
    const Value mixed = op("BatchMatMulV2", {op("Softmax", {scores}), heads});
    return op("Reshape", {swapped(mixed, {0, 2, 1, 3}), op("Shape", {x})});
  }

  Value separable(Value x) {
    const std::int64_t stride = 1 + below(2);
    const auto window = [](std::int64_t step) {
      return Attributes{{"strides", Ints{1, step, step, 1}}, {"padding", std::string("SAME")}};
    };
    Value y =
        op("Conv2D", {op("ExpandDims", {x, number(2)}), weights({1, 1, channels, 16})}, window(1));
    y = op("DepthwiseConv2dNative", {op("Relu6", {y}), weights({3, 1, 16, 1})}, window(stride));
    y = op("Conv2D", {op("Mul", {y, weights({16})}), weights({1, 1, 16, channels})}, window(1));
    return op("Squeeze", {y}, {{"squeeze_dims", Ints{2}}});
  }

  /// Lengths above 12 are an error.
  Value positions(Value x) {
    const Value rows = op("Range", {number(0), size(x, 1), number(1)});
    return op("Mul", {op("AddV2", {x, op("GatherV2", {weights({12, channels}), rows, number(0)})}),
                      op("Reciprocal", {as_real(size(x, below(2)))})});
  }

  Value resize(Value x) {
    if (flip()) return op("ConcatV2", {x, op("Neg", {x}), number(below(2))});
    return flip() ? swapped(x, {1, 0, 2}) : op("Slice", {x, list({0, 1, 0}), list({-1, -1, -1})});
  }

  /// Pads the length to multiples of two numbers, by amounts that are sometimes equal.
  Value padded(Value x) {
    std::vector<Value> parts;
    for (const int multiple : {2, 4}) {
      const Value extra = op("FloorMod", {op("Neg", {size(x, 1)}), number(multiple)});
      const Value mask = graph.add_constant("mask", ints({0, 0, 0, 1, 0, 0}, {3, 2}));
      parts.push_back(op("Pad", {x, op("Mul", {mask, op("AddV2", {extra, number(2)})})}));
    }
    return op("ConcatV2", {parts[0], parts[1], number(1)});
  }

  Value branch(Value x) {
    Builder yes(2);
    Builder no(2);
    const Value filled =
        yes.op("Fill", {yes.in[1], yes.graph.add_constant("", Tensor::scalar(0.5F))});
    const Value other =
        flip() ? no.op("Neg", {no.in[0]}) : no.op("ConcatV2", {no.in[0], no.in[0], no.number(1)});
    const Value condition = flip() ? op("Greater", {size(x, 1), number(4)})
                                   : op("Greater", {op("Sum", {in[0], list({0, 1, 2})}), real(0)});
    return op("If", {condition, x, op("Shape", {x})},
              {{"then_branch", yes.returning({yes.op("Sub", {yes.in[0], filled})})},
               {"else_branch", no.returning({other})}});
  }

  Value growing_loop(Value x) {
    Builder step(3);
    const Value last = step.op("Sum", {step.in[1], step.number(1)}, {{"keep_dims", true}});
    const Value row = step.op("BatchMatMulV2", {last, step.in[2]});
    const Value longer = step.op("ConcatV2", {step.in[1], step.op("Tanh", {row}), step.number(1)});
    return loop(3, step.returning({step.next(), longer, step.in[2]}),
                {number(0), x, weights({channels, channels})});
  }

  /// As Keras writes it: the length is the loop's limit and the size of its list.
  Value recurrence(Value x) {
    const Attributes of_floats{{"element_dtype", DType::float32}};
    Builder step(5);
    const Value row =
        step.op("TensorListGetItem", {step.in[3], step.in[0], step.number(-1)}, of_floats);
    const Value w = step.graph.add_constant("w", noise({channels, channels}, (*random_)()));
    Value state = step.op("Tanh", {step.op("AddV2", {step.op("MatMul", {row, w}), step.in[2]})});
    if (below(3) == 0) {
      state =
          step.op("RealDiv", {state, step.op("Cast", {step.in[4]}, {{"DstT", DType::float32}})});
    }
    const Value written = step.op("TensorListSetItem", {step.in[1], step.in[0], state});
    Builder test(5);
    Value goes_on = test.op("Less", {test.in[0], test.in[4]});
    if (below(3) == 0) {
      goes_on = test.op("LogicalAnd", {goes_on, test.op("Less", {test.in[0], test.number(6)})});
    }
    const Value shape = list({-1, channels});
    const Value zeros = op("Fill", {op("Pack", {size(x, 0), number(channels)}), real(0)});
    const Value done =
        op("While",
           {number(0), op("TensorListReserve", {shape, size(x, 1)}, of_floats), zeros,
            op("TensorListFromTensor", {swapped(x, {1, 0, 2}), shape}, of_floats), size(x, 1)},
           {{"cond", test.returning({goes_on})},
            {"body", step.returning({step.next(), written, state, step.in[3], step.in[4]})}});
    return swapped(op("TensorListStack", {{done.node, 1}, shape}, of_floats), {1, 0, 2});
  }

  /// The length that follows depends on data.
  Value selection(Value x) {
    const Value places = op("Range", {number(0), size(x, 1), number(1)});
    const Value first = op("Cast", {op("Max", {in[1], list({0, 1})})}, {{"DstT", DType::int32}});
    const Value kept = op("Where", {op("NotEqual", {places, op("AddV2", {first, number(2)})})});
    const Value rows = op("GatherV2", {x, op("Reshape", {kept, list({-1})}), number(1)});
    return op("Reshape", {rows, op("Pack", {size(x, 0), number(-1), number(channels)})});
  }

  std::mt19937* random_;
};

const Kernel* unchanging_kernel(const BoundFunction& function, const std::vector<Tensor>& inputs) {
  const ProgramPtr program = function.bind(inputs).program;
  for (const auto& part : program->parts) {
    for (const Plan::Instruction& each : part.plan->instructions) {
      if (each.node.op == "LogSoftmax") return part.plan->launch_of(each).kernel.get();
    }
  }
  return nullptr;
}

}  // namespace

void check_random_networks(GraphRunner& runner, unsigned quick_seeds) {
  GraphRunner plain(Devices{make_cpu_device(1, 0, false)});
  int calls = 0;
  int templates = 0;
  for (const unsigned seed : wanted_seeds(quick_seeds)) {
    std::mt19937 random(seed);
    const auto any = [&](const Ints& choices) { return choices[random() % choices.size()]; };
    const Graph graph = RandomNetwork(random).graph;
    const auto function = runner.callable(graph);
    std::set<const Kernel*> kernels;
    for (int round = 0; round < 12; ++round) {
      const Shape shape{any({1, 2, 2, 2, 2, 3}), any({0, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9, 11, 40}),
                        channels};
      INFO("seed ", seed, ", round ", round, ", shape ", to_string(shape));
      const std::vector inputs{noise(shape, random()), noise({3, 13})};
      Tensor expected;
      const std::string error = error_of([&] { expected = runner.call(graph, inputs)[0]; });
      if (expected.dtype() == DType::invalid) {
        CHECK(error_of([&] { runner.call(function, inputs); }) == error);
        continue;
      }
      CHECK_SAME(runner.call(function, inputs)[0], expected);
      CHECK_CLOSE(expected, plain.call(graph, inputs)[0], 2e-4);
      ++calls;
      kernels.insert(unchanging_kernel(*function, inputs));
    }
    templates += static_cast<int>(kernels.size());
  }
  // Otherwise this would test nothing but fresh builds.
  CHECK(templates < calls * 2 / 3);
}

}  // namespace troupe::test
