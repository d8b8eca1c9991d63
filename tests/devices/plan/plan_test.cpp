#include <random>

#include "devices/cpu/cpu_device.hpp"
#include "devices/plan/compile/arena.hpp"
#include "devices/plan/compile/program_cache.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "tests/support/planned.hpp"

namespace troupe::test {
namespace {

TEST_CASE_FIXTURE(Planned, "shape arithmetic and reshapes cost no kernel") {
  const Value x = input(noise({2, 3}));
  const Value size = op("Prod", {op("Shape", {x}), constant(ints({0}))}, {{"keep_dims", true}});
  graph.results = {op("Neg", {op("Reshape", {x, size})})};
  CHECK(kernels() == Names{"Neg"});
  check_results();
}

TEST_CASE_FIXTURE(Planned, "a shape that depends on data is worked out in each run") {
  const Value shaped = op("Reshape", {input(noise({6})), input(ints({2, 3}))});
  graph.results = {op("Softmax", {shaped})};
  const auto function = callable();
  CHECK(runner.call(function, inputs)[0].shape() == Shape{2, 3});
  CHECK(runner.call(function, {inputs[0], ints({6, 1})})[0].shape() == Shape{6, 1});
  check_results();
}

TEST_CASE_FIXTURE(Planned, "equal expressions are computed once") {
  const Value x = input(noise({2, 3}));
  graph.results = {op("Softmax", {x}), op("Softmax", {x}), op("LogSoftmax", {x})};
  CHECK(kernels() == Names{"Softmax", "LogSoftmax"});
  check_results();
}

TEST_CASE_FIXTURE(Planned, "a convolution fuses padding, batch norm, a residual and a ReLU") {
  const Value x = input(noise({2, 6, 6, 8}));
  const Value skip = op("Softmax", {x});
  const Value padded = op("Pad", {x, constant(ints({0, 0, 1, 1, 0, 2, 0, 0}, {4, 2}))});
  const Attributes plain{{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("VALID")}};
  Value y = op("Conv2D", {padded, constant(noise({3, 3, 8, 8}, 2))}, plain);
  y = op("BiasAdd", {y, constant(noise({8}, 3))});
  y = op("Mul", {y, constant(noise({1, 1, 1, 8}, 4))});
  y = op("AddV2", {constant(noise({8}, 5)), y});
  graph.results = {op("Neg", {op("Relu6", {op("AddV2", {y, skip})})})};
  CHECK(kernels() == Names{"Softmax", "Conv2D", "Neg"});
  check_results();

  SUBCASE("without overwriting a residual that is read again") {
    graph.results.push_back(op("LogSoftmax", {skip}));
    check_results();
  }
  SUBCASE("unless something else reads what it would skip") {
    graph.results.push_back(y);
    CHECK(kernels() == Names{"Softmax", "Conv2D", "_Elementwise"});
    check_results();
  }
}

TEST_CASE_FIXTURE(Planned, "a fused batch norm with constant statistics folds into a convolution") {
  const Attributes plain{{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}};
  const Value x = op("Conv2D", {input(noise({2, 3, 3, 3})), constant(noise({2, 2, 3, 3}))}, plain);
  const std::vector operands{x, constant(noise({3}, 2)), constant(noise({3}, 3)),
                             constant(noise({3}, 4)), constant(floats({1, 2, 3}))};
  Attributes attributes{{"is_training", false}};
  Names expected{"Conv2D"};
  SUBCASE("in inference") {}
  SUBCASE("but not in training") {
    attributes.set("is_training", true);
    expected = {"Conv2D", "FusedBatchNormV3", "Relu"};
  }
  SUBCASE("nor over another axis") {
    attributes.set("data_format", std::string("NCHW"));
    expected = {"Conv2D", "_Elementwise"};
  }
  const Value y = op("FusedBatchNormV3", operands, attributes);
  graph.results = {op("Relu", {y}), {y.node, 2}};
  CHECK(kernels() == expected);
  check_results();
}

TEST_CASE_FIXTURE(Planned, "a batched matmul with one weight matrix fuses a bias and a ReLU") {
  const Value y = op("BatchMatMulV2", {input(noise({2, 3, 4})), constant(noise({4, 5}, 2))});
  graph.results = {op("Relu", {op("AddV2", {y, constant(noise({5}, 3))})})};
  CHECK(kernels() == Names{"BatchMatMulV2"});
  check_results();
}

TEST_CASE_FIXTURE(Planned, "a matmul fuses the ops that follow it after a reshape") {
  const Value product = op("MatMul", {input(noise({6, 4})), constant(noise({4, 6}, 2))});
  const Value heads = op("Reshape", {product, constant(ints({2, 3, 2, 3}))});
  const Value skip = op("AddV2", {heads, input(noise({2, 3, 2, 3}, 3))});
  SUBCASE("a residual, and then a bias over two axes") {
    graph.results = {op("Relu", {op("AddV2", {skip, constant(noise({2, 3}, 4))})})};
    CHECK(kernels() == Names{"MatMul"});
  }
  SUBCASE("but no bias over other axes") {
    graph.results = {op("AddV2", {skip, constant(noise({3, 2, 1}, 4))})};
    CHECK(kernels() == Names{"MatMul", "AddV2"});
  }
  SUBCASE("unless the matmul is read too") {
    graph.results = {skip, product};
    CHECK(kernels() == Names{"MatMul", "AddV2"});
  }
  check_results();
}

TEST_CASE_FIXTURE(Planned, "a copy that keeps the order of its elements costs no kernel") {
  const Value x = input(noise({2, 1, 3}));
  graph.results = {op("Transpose", {x, constant(ints({1, 0, 2}))}),
                   op("Tile", {x, constant(ints({1, 1, 1}))}),
                   op("ReverseV2", {x, constant(ints({0}))})};
  CHECK(kernels() == Names{"ReverseV2"});
  check_results();
}

TEST_CASE_FIXTURE(Planned,
                  "a pooling's gradient is masked and summed before MaxPoolGrad enlarges it") {
  const Attributes window{
      {"ksize", Ints{1, 3, 2, 1}}, {"strides", Ints{1, 2, 2, 1}}, {"padding", std::string("SAME")}};
  const Value x = input(noise({2, 7, 6, 8}));
  Value features = x;
  Names expected{"MaxPool", "ReluGrad", "MaxPoolGrad", "BiasAddGrad"};
  SUBCASE("where the mask is the pooling's input") {}
  SUBCASE("but no other") {
    features = input(noise({2, 7, 6, 8}, 2));
    std::swap(expected[1], expected[2]);
  }
  const Value spread =
      op("MaxPoolGrad", {x, op("MaxPool", {x}, window), input(noise({2, 4, 3, 8}, 3))}, window);
  const Value masked = op("ReluGrad", {spread, features});
  graph.results = {masked, op("BiasAddGrad", {masked})};
  CHECK(kernels() == expected);
  check_results();
}

TEST_CASE("random graphs keep their results through fusion and memory reuse") {
  const Names unary{"Tanh", "Relu", "Neg", "Softmax", "Sigmoid"};
  const Names binary{"AddV2", "Mul", "Sub", "Maximum"};
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO("seed ", seed);
    std::mt19937 random(seed);
    const auto any = [&](const auto& choices) { return choices[random() % choices.size()]; };
    Planned f;
    const std::vector rows{f.constant(noise({5}, 1)), f.input(noise({5}, 2))};
    const std::vector weights{f.constant(noise({5, 5}, 3)), f.input(noise({5, 5}, 4))};
    std::vector values{f.input(noise({5, 5}, 5))};
    for (int i = 0; i < 50; ++i) {
      const Value x = random() % 3 == 0 ? any(values) : values.back();
      switch (random() % 5) {
        case 0: values.push_back(f.op("MatMul", {f.op("Tanh", {x}), any(weights)})); break;
        case 1: values.push_back(f.op(any(binary), {x, any(rows)})); break;
        case 2: values.push_back(f.op(any(binary), {any(values), x})); break;
        default: values.push_back(f.op(any(unary), {x}));
      }
    }
    f.graph.results = {values.back(), any(values), any(values)};
    f.check_results();
  }
}

TEST_CASE("random convolutional networks give the same with fusion and without") {
  GraphRunner unfused(Devices{make_cpu_device(1, 0, false)});
  const Attributes valid{{"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("VALID")}};
  const Names activations{"Relu", "Relu6", "Tanh"};
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed ", seed);
    std::mt19937 random(seed);
    Planned f;
    const auto weights = [&](const Shape& shape) {
      const Tensor drawn = noise(shape, random());
      return random() % 4 == 0 ? f.input(drawn) : f.constant(drawn);
    };
    const auto padded = [&](Value x) {
      const int top = static_cast<int>(random() % 3);
      return f.op("Pad", {x, f.constant(ints({0, 0, top, 2 - top, 1, 1, 0, 0}, {4, 2}))});
    };
    const Value shared = f.constant(noise({1, 1, 8, 8}));
    std::vector values{f.input(noise({2, 5, 6, 8}, seed))};
    for (int i = 0; i < 12; ++i) {
      Value x = f.op("Tanh", {values.back()});
      switch (random() % 3) {
        case 0: x = f.op("Conv2D", {x, shared}, valid); break;
        case 1: x = f.op("Conv2D", {padded(x), weights({3, 3, 8, 8})}, valid); break;
        default: x = f.op("DepthwiseConv2dNative", {padded(x), weights({3, 3, 8, 1})}, valid);
      }
      for (const char* op : {"BiasAdd", "Mul", "AddV2"}) {
        if (random() % 2 == 0) x = f.op(op, {x, weights({8})});
      }
      if (random() % 2 == 0) x = f.op("AddV2", {values[random() % values.size()], x});
      if (random() % 2 == 0) x = f.op(activations[random() % activations.size()], {x});
      // Small steps keep the rounding of one layer from growing in the next.
      values.push_back(f.op("Mul", {x, f.constant(Tensor::scalar(0.2F))}));
    }
    f.graph.results = {values.back(), values[1 + (random() % 12)]};
    const auto plan = unfused.callable(f.graph)->bind(f.inputs).program->parts.at(0).plan;
    CHECK(plan->instructions.size() > f.kernels().size());
    const std::vector<Tensor> expected = unfused.call(f.graph, f.inputs);
    const std::vector<Tensor> fused = f.runner.call(f.graph, f.inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) CHECK_CLOSE(fused[i], expected[i], 2e-5);
  }
}

TEST_CASE_FIXTURE(Planned, "a variable is folded into a plan until it is first written") {
  graph.results = {op("Square", {op("ReadVariableOp", {variable("v")})})};
  const auto function = callable();
  CHECK(kernels().empty());
  CHECK_SAME(runner.call(function, {})[0], floats({1, 4}));
  VariableStorage::write({&storage, 1}, std::array{floats({3, 4})});
  CHECK(kernels() == Names{"Square"});
  CHECK_SAME(runner.call(function, {})[0], floats({9, 16}));
}

TEST_CASE_FIXTURE(Planned, "a variable without a value is named") {
  graph.results = {op("ReadVariableOp", {variable("unset")})};
  CHECK_ERROR(runner.call(graph, {}), failed_precondition, "'unset' has no value");
}

TEST_CASE_FIXTURE(Planned, "a function keeps programs for its latest shapes only") {
  graph.results = {op("Neg", {input({})})};
  const auto function = callable();
  for (std::int64_t size = 0; std::cmp_less_equal(size, ProgramCache::max_programs); ++size) {
    function->bind(std::array{noise({size})});
  }
  CHECK(function->try_bind(std::array{noise({1})}).has_value());
  CHECK_FALSE(function->try_bind(std::array{noise({0})}).has_value());
}

TEST_CASE_FIXTURE(Planned,
                  "a long execution yields its time slice, and stops once it is cancelled") {
  Value x = input(noise({512, 512}));
  for (int i = 0; i < 12; ++i) x = op("MatMul", {x, x});
  graph.results = {x};
  PlanExecution run(plan(), inputs);
  StepState step;
  CHECK(std::holds_alternative<PlanExecution::Paused>(run.advance(step)));
  step.cancelled = true;
  CHECK_ERROR(run.advance(step), cancelled, "");
  // Each matmul reads one matrix and writes the next.
  CHECK(run.plan().arena_bytes < 4 * inputs[0].byte_size());
}

TEST_CASE_FIXTURE(Planned,
                  "single-threaded execution gives the same results as parallel execution") {
  const Value x = op("MatMul", {input(noise({301, 200})), constant(noise({200, 77}, 2))});
  const Attributes window{
      {"ksize", Ints{1, 2, 2, 1}}, {"strides", Ints{1, 1, 1, 1}}, {"padding", std::string("SAME")}};
  graph.results = {op("Softmax", {x}), op("AvgPool", {input(noise({1, 200, 200, 8}))}, window)};
  PlanExecution run(plan(), inputs);
  StepState step;
  const std::vector<Tensor> results =
      std::get<PlanExecution::Finished>(run.advance(step, true)).results;
  const std::vector<Tensor> expected = runner.call(graph, inputs);
  CHECK_SAME(results[0], expected[0]);
  CHECK_SAME(results[1], expected[1]);
}

TEST_CASE_FIXTURE(Planned,
                  "an all-reduce starts once its input is there, and execution continues") {
  const Value base = input(Tensor::scalar(7000));
  const Value first = op("MatMul", {input(noise({300, 2})), input(noise({2, 300}))});
  const Value second = op("Softmax", {first});
  const auto reduce = [&](Value value, Value key) {
    const Value two = constant(Tensor::scalar(2));
    return op("CollectiveReduceV2", {value, two, two, key},
              {{"merge_op", "Add"}, {"final_op", "Id"}});
  };
  const std::string name = "CollectiveReduceV2";
  SUBCASE("if the keys are known to differ") {
    graph.results = {reduce(second, base),
                     reduce(first, op("AddV2", {base, constant(Tensor::scalar(1))}))};
    CHECK(kernels() == Names{"MatMul", "AddV2", name, "Softmax", name, name, name});
    PlanExecution run(plan(), inputs);
    StepState step;
    const auto early = std::get<PlanExecution::Collectives>(run.advance(step));
    CHECK(early.started.at(0).first.instance_key == 7001);
    CHECK(!early.awaited);
    CHECK(
        std::get<PlanExecution::Collectives>(run.advance(step)).started.at(0).first.instance_key ==
        7000);
  }
  SUBCASE("but not if they may be the same") {
    graph.results = {reduce(second, base), reduce(first, input(Tensor::scalar(7000)))};
    CHECK(kernels() == Names{"MatMul", "Softmax", name, name, name, name});
    CHECK(plan()->instructions[3].kind == Plan::Instruction::Kind::await);
  }
}

TEST_CASE("an arena's buffers never overlap while they live") {
  std::mt19937 random(1);
  ArenaLayout arena;
  std::map<std::size_t, std::size_t> alive;
  for (int i = 0; i < 2000; ++i) {
    const std::size_t bytes = 1 + (random() % 1000);
    const auto [claimed, is_new] = alive.emplace(arena.claim(bytes), bytes);
    REQUIRE(is_new);
    REQUIRE(claimed->first % Buffer::alignment == 0);
    std::size_t end = 0;
    for (const auto& [offset, size] : alive) {
      REQUIRE(offset >= std::exchange(end, offset + size));
    }
    if (alive.size() < 10) continue;
    const auto victim = alive.extract(std::next(alive.begin(), static_cast<int>(random() % 10)));
    arena.release(victim.key(), victim.mapped());
  }
  CHECK(arena.size() < 20'000);
}

}  // namespace
}  // namespace troupe::test
