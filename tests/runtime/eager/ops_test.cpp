#include <cmath>
#include <sstream>

#include "tests/support/op_cases.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

struct Eager {
  Context context;
  TensorHandle m = context.tensor({{1.0F, -2.0F}, {3.0F, 4.0F}});
  TensorHandle n = context.tensor({7, -7});
};

TEST_CASE("each op gives TensorFlow's result or error by name, sync and queued") {
  for (const auto mode : {Executor::Mode::sync, Executor::Mode::async}) {
    const Context context({.mode = mode});
    const Scope on_cpu(context, {.device = "CPU"});
    for (const OpCase& op_case : op_cases()) {
      // Only the planner may use these.
      if (op_case.op.starts_with('_')) continue;
      INFO(op_case.op, " at ", op_case.place);
      std::vector<Tensor> outputs;
      const std::string error = error_of([&] {
        const auto gate =
            mode == Executor::Mode::async ? std::optional(Gate(context)) : std::nullopt;
        const Handles inputs(op_case.inputs.begin(), op_case.inputs.end());
        const Handles pending = context.execute(op_case.op, inputs, op_case.attributes);
        if (gate) gate->open();
        context.default_executor().sync();
        for (const TensorHandle& output : pending) outputs.push_back(output.get());
      });
      INFO(error);
      // To an eager op, what a shape rule calls Unimplemented is a kernel that was not found.
      const bool lacks_kernel =
          op_case.error == "Unimplemented" && error.starts_with("NotFound: no kernel fits");
      CHECK(
          (lacks_kernel || error.starts_with(op_case.error.empty() ? "no error" : op_case.error)));
      check_outputs(op_case, outputs);
    }
  }
}

TEST_CASE_FIXTURE(Eager, "each named function and operator is its op") {
  const TensorHandle four = context.tensor({4.0F});
  const TensorHandle yes_no = n > 0;
  const std::vector<std::pair<TensorHandle, Tensor>> cases{
      {n + 1, {8, -6}},
      {1 - n, {-6, 8}},
      {n * n, {49, 49}},
      {2 / four, {0.5F}},
      {floor_divide(n, 2), {3, -4}},
      {n % 4, {3, 1}},
      {power(n, 3), {343, -343}},
      {maximum(n, 0), {7, 0}},
      {minimum(n, 0), {0, -7}},
      {-n, {-7, 7}},
      {abs(n), {7, 7}},
      {square(four), {16.0F}},
      {sqrt(four), {2.0F}},
      {exp(four), {std::exp(4.0F)}},
      {log(four), {std::log(4.0F)}},
      {tanh(four), {std::tanh(4.0F)}},
      {sigmoid(four), {0.98201376F}},
      {relu(n), {7, 0}},
      {equal(n, 7), {true, false}},
      {not_equal(n, 7), {false, true}},
      {n < 7, {false, true}},
      {n <= 7, {true, true}},
      {n > -7, {true, false}},
      {n >= -7, {true, true}},
      {logical_and(yes_no, true), {true, false}},
      {logical_or(yes_no, true), {true, true}},
      {logical_not(yes_no), {false, true}},
      {where(yes_no, 1, four), {1.0F, 4.0F}},
      {cast(n, DType::float64), {7.0, -7.0}},
      {matmul(m, m), {{-5.0F, -10.0F}, {15.0F, 10.0F}}},
      {softmax(zeros_like(m)), {{0.5F, 0.5F}, {0.5F, 0.5F}}},
      {sum(m), Tensor::scalar(6.0F)},
      {sum(m, {}, true), floats({6}, {1, 1})},
      {mean(m, {1}), {-0.5F, 3.5F}},
      {max(m, {0}, true), floats({3, 4}, {1, 2})},
      {min(m), Tensor::scalar(-2.0F)},
      {argmax(m, -1), {std::int64_t{0}, std::int64_t{1}}},
      {shape_of(m), {2, 2}},
      {reshape(m, {-1}), {1.0F, -2.0F, 3.0F, 4.0F}},
      {broadcast_to(four, {2}), {4.0F, 4.0F}},
      {transpose(m), {{1.0F, 3.0F}, {-2.0F, 4.0F}}},
      {concatenate({n, Tensor{1}}), {7, -7, 1}},
      {stack({n, ones_like(n)}, 1), {{7, 1}, {-7, 1}}},
      {slice(m, {1, 0}, {1, -1}), floats({3, 4}, {1, 2})},
      {gather(m, 1, 1), {-2.0F, 4.0F}},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    INFO("case ", i);
    CHECK_CLOSE(cases[i].first.get(), cases[i].second, 1e-6);
  }
}

TEST_CASE_FIXTURE(Eager, "a literal takes the dtype beside it, if it fits") {
  CHECK((context.tensor({1.0}) * 0.1).item<double>() == 0.1);
  CHECK((context.tensor({std::int64_t{1}}) + (1LL << 40)).item<std::int64_t>() == (1LL << 40) + 1);
  CHECK(
      context.trace("f", [](const auto& a) { return a * 0.1; })({Tensor{1.0}})[0].item<double>() ==
      0.1);
  CHECK_ERROR(n * 0.5, invalid_argument, "a literal: expected int32, got float64");
  CHECK_ERROR(context.tensor({std::uint8_t{1}}) + 256, invalid_argument, "256 does not fit uint8");
  CHECK_ERROR(add(1, 2), invalid_argument, "no operand belongs to a context");
  const Scope scope(context, {});
  CHECK(add(1, 2).item<int>() == 3);
}

TEST_CASE_FIXTURE(Eager, "a handle prints, and refuses what it is not") {
  CHECK((std::ostringstream() << n).str() == "[7 -7]");
  CHECK_ERROR(n.item<int>(), invalid_argument, "2 elements");
  CHECK_ERROR(TensorHandle().get(), invalid_argument, "empty");
  CHECK_ERROR(n + TensorHandle(), invalid_argument, "input 1 is empty");
  CHECK_ERROR(context.tensor(Tensor()), invalid_argument, "empty");
  CHECK_ERROR(Tensor({{1, 2}, {3}}), invalid_argument, "do not fit");
  CHECK_ERROR(context.execute("Const", {}, {{"value", Tensor()}}), invalid_argument,
              "'value' is empty");
  CHECK_ERROR(context.execute("While", {n}), invalid_argument, "while_loop");
  CHECK_ERROR(context.execute("_Elementwise", {n}), not_found, "");
}

TEST_CASE_FIXTURE(Eager, "a variable keeps its dtype and shape, and earlier reads their values") {
  const Variable v = context.variable(n);
  const TensorHandle before = v.read();
  v.assign_sub(n * 2);
  CHECK_SAME(v.read().get(), ints({-7, 7}));
  v.assign(3);
  CHECK_SAME((v + before).get(), ints({10, -4}));
  CHECK_ERROR(v.assign(m), invalid_argument,
              "cannot assign float32[2,2] to a variable of int32[2]");
  CHECK_ERROR(v.assign_add(Tensor{1}), invalid_argument, "must be int32[2]");
  CHECK(v.handle().dtype() == DType::resource);
  CHECK_ERROR(v.handle().get(), invalid_argument, "Variable::read");
  CHECK_ERROR(v.handle() + n, invalid_argument, "no variable");
  CHECK_ERROR(Variable(n).read(), invalid_argument, "not a variable");
}

CustomOp cumulative_sum(const std::string& name) {
  return {.name = name,
          .attributes = {"start"},
          .shape_rule =
              [](const CustomOp::Types& inputs, const Attributes&) {
                if (inputs[0].shape.rank() != 1)
                  throw Error(Code::invalid_argument, "not a vector");
                return inputs;
              },
          .kernel =
              [](const KernelContext& call) {
                float total = call.attributes().get("start", 0.0F);
                if (total < -1) throw Error(Code::ok, "confused");
                if (total < 0) throw std::runtime_error("negative");
                auto out = call.output<float>().begin();
                for (const float value : call.input<float>(0)) *out++ = total += value;
              }};
}

TEST_CASE_FIXTURE(Eager,
                  "an application's op runs eagerly and in traces, and its faults are errors") {
  register_op(cumulative_sum("Running"));
  const auto running = [&](const TensorHandle& x, float start = 0) {
    return context.execute("Running", {x}, {{"start", start}})[0];
  };
  CHECK_SAME(running(Tensor{1.0F, 2.0F}, 10).get(), floats({11, 13}));
  const GraphFunction f =
      context.trace("f", [&](const auto& x) { return running(reshape(x, {-1})) + 1; });
  CHECK_SAME(f({m})[0].get(), floats({2, 0, 3, 7}));

  CHECK_ERROR(running(m), invalid_argument, "(Running): not a vector");
  CHECK_ERROR(running(n), invalid_argument, "output 0 is int32, not float32");
  CHECK_ERROR(running(Tensor{1.0F}, -1), internal, "(Running): negative");
  CHECK_ERROR(running(Tensor{1.0F}, -2), unknown, "confused");
  CHECK_ERROR(register_op(cumulative_sum("Running")), already_exists, "Running");
  CHECK_ERROR(register_op(cumulative_sum("Relu")), already_exists, "Relu");
  CHECK_ERROR(register_op({.name = "Hollow"}), invalid_argument, "needs a shape rule and a kernel");
}

TEST_CASE_FIXTURE(Eager, "an application's long kernel can see that its call has ended") {
  register_op(
      {.name = "Linger",
       .shape_rule = [](const CustomOp::Types& inputs, auto&&) { return inputs; },
       .kernel =
           [](const KernelContext& call) { wait_until([&] { return call.is_cancelled(); }); }});
  CHECK_ERROR(context.execute("Linger", {n}, {}, {.timeout = 20ms}), deadline_exceeded, "'Linger'");
}

}  // namespace
}  // namespace troupe::test
