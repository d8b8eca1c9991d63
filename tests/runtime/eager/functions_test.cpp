#include <future>
#include <thread>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

struct Functions {
  /// From CPU 1 to 2 and back, and then to 0.
  GraphFunction spanning() const {
    return context.trace("spanning", [](const TensorHandle& a, const TensorHandle& index) {
      const TensorHandle doubled = multiply(a, 2, "CPU:1");
      const TensorHandle picked = gather(doubled, index, 0, "CPU:2");
      return Handles{add(doubled, picked, "CPU:1"), picked, cast(doubled, DType::int32)};
    });
  }

  Context context{three_cpus()};
  TensorHandle x = context.tensor({1.0F, 2.0F});
};

TEST_CASE_FIXTURE(Functions, "an instantiation is for its inputs' devices, dtypes and shapes") {
  const InstantiatedFunction f = spanning().instantiate({x, 0}, {.device = "CPU:2"});
  CHECK(f.name() == "spanning");
  CHECK(f.device() == cpu(2));
  CHECK(f({x, 1})[2].device() == cpu(2));
  for (const TensorHandle& other : {x.to("CPU:1"), cast(x, DType::float64), reshape(x, {2, 1})}) {
    CHECK_ERROR(f({other, 0}), invalid_argument, "instantiated for other");
  }
}

TEST_CASE_FIXTURE(Functions, "a waiting caller's own thread does the work") {
  static std::thread::id worker;
  register_op({.name = "NoteThread",
               .inputs = 0,
               .outputs = 0,
               .has_side_effects = true,
               .shape_rule = [](auto&&, auto&&) { return CustomOp::Types(); },
               .kernel = [](auto&&) { worker = std::this_thread::get_id(); }});
  context.trace("f", [&] { context.execute("NoteThread", {}); })({});
  CHECK(worker == std::this_thread::get_id());
}

TEST_CASE_FIXTURE(Functions, "calls are inlined, and the body is split between its devices") {
  context.add_function(spanning());
  const GraphFunction outer = context.trace("outer", [&](const TensorHandle& a) {
    return context.execute("spanning", {-a, 1}, {}, {.device = "CPU:2"});
  });
  context.remove_function("spanning");
  const Handles outputs = outer({x});
  CHECK_SAME(outputs[0].get(), floats({-6, -8}));
  CHECK_SAME(outputs[2].get(), ints({-2, -4}));
  CHECK(outputs[0].device() == cpu(1));
  CHECK(outputs[2].device() == cpu(2));

  CHECK_ERROR(outer({x, x}), invalid_argument, "takes 1 inputs, not 2");
  CHECK_ERROR(context.trace("f", [&] { context.execute("spanning", {}); }), not_found, "spanning");
  const auto lost = context.trace("lost", [](const auto& a) { return relu(a, "CPU:9"); });
  CHECK_ERROR(lost({x}), invalid_argument, "(Relu): there is no device /device:CPU:9");
}

TEST_CASE_FIXTURE(Functions, "a value whose shape depends on data crosses devices") {
  const GraphFunction f = context.trace("f", [&](const auto& a, const auto& shape) {
    return negative(context.execute("Reshape", {a, shape}, {}, {.device = "CPU:1"})[0], "CPU:2");
  });
  CHECK_SAME(f({x, Tensor{2, 1}})[0].get(), floats({-1, -2}, {2, 1}));
  CHECK(f.instantiate({x, Tensor{1, 2}}).outputs()[0].dtype == DType::invalid);
}

TEST_CASE_FIXTURE(Functions, "an instantiation knows its ports' dtypes and devices") {
  const GraphFunction f = context.trace("f", [](const TensorHandle& a, const TensorHandle& v) {
    return Handles{less(a, Variable(v), "CPU:0"), v, a};
  });
  const Variable v = context.variable(1.5F, "CPU:2");
  const Handles inputs{x.to("CPU:1"), v.handle()};
  const InstantiatedFunction made = f.instantiate(inputs);
  const auto text = [](const std::vector<InstantiatedFunction::Port>& ports) {
    std::vector<std::string> lines;
    for (const auto& [dtype, device, resource] : ports) {
      lines.push_back(to_string(dtype).append("|").append(device).append("|").append(resource));
    }
    return lines;
  };
  CHECK(text(made.inputs()) ==
        std::vector{"float32|" + cpu(1) + "|", "resource|" + cpu(0) + "|" + cpu(2)});
  CHECK(text(made.outputs()) ==
        std::vector{"bool|" + cpu(0) + "|", "resource||" + cpu(2), "float32|" + cpu(1) + "|"});
  const Handles outputs = made(inputs);
  CHECK_SAME(outputs[0].get(), Tensor({true, false}));
  Variable(outputs[1]).assign(7);
  CHECK(v.read().item<float>() == 7);
}

TEST_CASE_FIXTURE(Functions, "calls at the same time do not collide at a rendezvous") {
  const GraphFunction f = spanning();
  std::vector<std::future<bool>> callers;
  for (int thread = 0; thread < 8; ++thread) {
    callers.push_back(std::async(std::launch::async, [&, own = static_cast<float>(thread)] {
      bool is_right = true;
      for (int i = 0; i < 50; ++i) {
        is_right &=
            difference(f({Tensor{own, 1.0F}, 0})[0].get(), {4 * own, (2 * own) + 2}, 0).empty();
      }
      return is_right;
    }));
  }
  for (auto& caller : callers) CHECK(caller.get());
}

TEST_CASE_FIXTURE(Functions, "a part's failure keeps its code, and no variable changes") {
  const Variable v = context.variable(x, "CPU:1");
  const GraphFunction f = context.trace("f", [&](const TensorHandle& index) {
    v.assign_add(1);
    v.assign(spanning()({v, index})[0]);
  });
  CHECK_ERROR(f({2}), invalid_argument, "(GatherV2): index 2 is not in [0, 2)");
  CHECK_SAME(v.read().get(), floats({1, 2}));
  f({0});
  CHECK_SAME(v.read().get(), floats({8, 10}));
}

TEST_CASE_FIXTURE(Functions, "a supplied container survives the call, and its own does not") {
  const GraphFunction f = context.trace("f", [&] {
    tally(context);
    return tally(context);
  });
  CHECK(f({})[0].item<int>() == 2);
  CHECK(f({})[0].item<int>() == 2);
  const auto container = std::make_shared<StepContainer>();
  f({}, {.step_container = container});
  CHECK(f({}, {.step_container = container})[0].item<int>() == 4);
  CHECK(container->size() == 1);
}

TEST_CASE_FIXTURE(Functions, "a stop or a deadline ends an endless While, and others go on") {
  const GraphFunction forever = endless(context);
  const TensorHandle large = context.tensor(noise({300, 300}));
  CHECK_ERROR(forever({}, {.timeout = 30ms}), deadline_exceeded, "'endless' did not finish");

  const std::stop_source source;
  auto call = std::async(std::launch::async, [&] {
    return error_of([&] { forever({}, {.stop = source.get_token()}); });
  });
  CHECK(call.wait_for(20ms) == std::future_status::timeout);
  CHECK(matmul(large, large).shape() == Shape{300, 300});
  source.request_stop();
  CHECK(call.get() == "Cancelled: the call was cancelled");
  const Scope stopped(context, {.stop = source.get_token()});
  CHECK_ERROR(x + 1, cancelled, "");
}

TEST_CASE_FIXTURE(Functions, "a trace captures tensors as constants, and variables as themselves") {
  const Variable v = context.variable(10.0F);
  int traces = 0;
  const GraphFunction f = context.trace("f", [&](const TensorHandle& a) {
    ++traces;
    v.assign_sub(1);
    return a * x + v;
  });
  CHECK(v.read().item<float>() == 10);
  CHECK_SAME(f({2.0F})[0].get(), floats({11, 13}));
  CHECK_SAME(f({x})[0].get(), floats({9, 12}));
  CHECK(traces == 1);
}

TEST_CASE_FIXTURE(Functions, "a scatter writes its rows in place, for any number of them") {
  const Variable table = context.variable(noise({100, 3}));
  const auto address = [&] { return table.read().get().data(); };
  const auto add_one = [&](const TensorHandle& ids) {
    context.execute("ResourceScatterAdd",
                    {table.handle(), ids, context.tensor(Tensor::scalar(1.F))});
  };
  const GraphFunction traced = context.trace("step", [&](const TensorHandle& ids) {
    add_one(ids);
    return negative(ids, "CPU:1");
  });
  add_one(context.tensor({7}));
  const void* const first = address();
  add_one(context.tensor({7, 7}));
  CHECK(address() == first);
  for (const Tensor& ids : {ints({7, 1}), ints({7, 1, 2})}) {
    CHECK(traced({context.tensor(ids)})[0].device() == cpu(1));
    CHECK(address() == first);
  }
  CHECK(table.read().get().values<float>()[21] ==
        doctest::Approx(noise({100, 3}).values<float>()[21] + 5));
}

TEST_CASE_FIXTURE(Functions, "a variable that is passed twice is one variable") {
  const GraphFunction f = context.trace("f", [](const TensorHandle& a, const TensorHandle& b) {
    Variable(a).assign_add(1);
    return Variable(b).read();
  });
  const Variable v = context.variable(0);
  CHECK(f({v.handle(), context.variable(5).handle()})[0].item<int>() == 5);
  CHECK(f({v.handle(), v.handle()})[0].item<int>() == 2);
  CHECK_ERROR(f({1, 2}), invalid_argument, "not a variable");
}

TEST_CASE_FIXTURE(Functions, "a traced tensor has no value, and no use after its trace") {
  TensorHandle escaped;
  CHECK_ERROR(context.trace("f", [&](const auto& a) { (escaped = a).shape(); }),
              failed_precondition, "traced");
  CHECK_ERROR(escaped + x, failed_precondition, "outside its trace");
  CHECK_ERROR(context.trace("g", [&] { return -escaped; })({}), failed_precondition, "outside");
  CHECK((x + x).is_ready());
}

TEST_CASE_FIXTURE(Functions, "an If runs only the branch that it takes") {
  const Variable evens = context.variable(0);
  const GraphFunction f = context.trace("f", [&](const TensorHandle& n) {
    return cond(
        equal(n % 2, 0),
        [&] {
          evens.assign_add(1);
          return Handles{x};
        },
        [&] { return Handles{gather(x, n)}; });
  });
  CHECK_SAME(f({8})[0].get(), floats({1, 2}));
  CHECK(f({1})[0].item<float>() == 2);
  CHECK_ERROR(f({3}), invalid_argument, "(If): node 'GatherV2");
  CHECK(evens.read().item<int>() == 1);
  CHECK_ERROR(cond(
                  x, [] { return Handles{1}; }, [] { return Handles(); }),
              invalid_argument, "must return 1");
}

TEST_CASE_FIXTURE(Functions, "loops nest, reach outer values and variables, and change shapes") {
  const Variable turns = context.variable(0);
  const Variable stride = context.variable(1);
  const GraphFunction triangle = context.trace("triangle", [&](const TensorHandle& n) {
    const auto row = [&](const Handles& outer) {
      const auto append = [&](const Handles& inner) {
        turns.assign_add(1);
        return Handles{inner[0] + stride, concatenate({inner[1], stack({outer[0]})})};
      };
      const auto goes_on = [&](const Handles& inner) { return inner[0] < outer[0]; };
      return Handles{outer[0] + 1, while_loop(goes_on, append, {0, outer[1]})[1]};
    };
    return while_loop([&](const Handles& outer) { return outer[0] <= n; }, row, {1, ints({})})[1] *
           10;
  });
  CHECK_SAME(triangle({3})[0].get(), ints({10, 20, 20, 30, 30, 30}));
  CHECK(turns.read().item<int>() == 6);
  stride.assign(2);
  CHECK_SAME(triangle({3})[0].get(), ints({10, 20, 30, 30}));
  CHECK_SAME(triangle({0})[0].get(), ints({}));
}

TEST_CASE_FIXTURE(Functions, "a loop can wait for a value in each iteration") {
  const RendezvousKey key = key_named("term");
  const auto add_next = [&](const Handles& total) {
    return Handles{total[0] + context.execute("Recv", {}, key.attributes())[0]};
  };
  const std::jthread sender([&] {
    for (int i = 1; i <= 4; ++i) context.rendezvous().send(key, Tensor::scalar(i));
  });
  const Scope scope(context, {.rendezvous = &context.rendezvous()});
  CHECK(while_loop([](const Handles& total) { return total[0] < 10; }, add_next, {0})[0]
            .item<int>() == 10);
}

TEST_CASE_FIXTURE(Functions, "a model's signature is a function of its variables, in traces too") {
  const SavedModel saved(fixture("models/basics"));
  const Model model(context, saved, "CPU:1");
  const GraphFunction scale = model.graph_function("scale");
  const GraphFunction total =
      context.trace("total", [&](const auto& rows) { return sum(scale({0.0F, rows})[1]); });
  const Tensor ones{{1.0F, 1.0F, 1.0F}};
  CHECK(total({ones})[0].item<float>() == 12);
  model.graph_function("assign")({Tensor{1.0F, 0.0F, 0.0F}});
  CHECK(total({ones})[0].item<float>() == 2);
  CHECK_SAME(model.variables().at("weights"), floats({1, 0, 0}));
  CHECK(model.graph_function("collatz")({6})[0].item<int>() == 8);
}

}  // namespace
}  // namespace troupe::test
