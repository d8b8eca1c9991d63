#include <array>
#include <thread>

#include "actors/eager/kernel_cache.hpp"
#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

struct Library {
  GraphFunction scaling(const std::string& name, int factor) const {
    return context.trace(name, [&](const TensorHandle& input) { return input * factor; });
  }
  /// How many kernels `body` has to instantiate.
  std::uint64_t misses(const std::function<void()>& body) const {
    const std::uint64_t before = context.kernel_cache().misses;
    body();
    return context.kernel_cache().misses - before;
  }

  Context context{three_cpus()};
  TensorHandle x = context.tensor({1.0F, 2.0F});
};

TEST_CASE_FIXTURE(Library, "a name has one body, and is not an op's") {
  context.add_function(scaling("f", 2));
  context.add_function(scaling("f", 2));
  CHECK_ERROR(context.add_function(scaling("f", 3)), invalid_argument, "another body");
  CHECK_ERROR(context.add_function(scaling("Relu", 3)), invalid_argument, "name of an op");
  CHECK_SAME(context.execute("f", {x})[0].get(), floats({2, 4}));

  const auto reader = [&](const Variable& v) {
    return context.trace("g", [&] { return v.read(); });
  };
  const Variable first = context.variable(1);
  context.add_function(reader(first));
  context.add_function(reader(first));
  CHECK_ERROR(context.add_function(reader(context.variable(1))), invalid_argument, "another body");
}

TEST_CASE_FIXTURE(Library, "the last reference takes the function and its kernels with it") {
  const GraphFunction f = scaling("f", 2);
  context.add_function(f);
  context.add_function(f);
  context.execute("f", {x});
  context.remove_function("f");
  CHECK(context.kernel_cache().size == 1);
  context.execute("f", {x});
  context.remove_function("f");
  CHECK(context.kernel_cache().size == 0);
  CHECK_ERROR(context.execute("f", {x}), not_found, "'f'");
  CHECK_ERROR(context.remove_function("f"), invalid_argument, "no function 'f'");
  scaling("unnamed", 2)({x});
  CHECK(context.kernel_cache().size == 0);
}

TEST_CASE_FIXTURE(Library, "functions are found by name, and signatures of ops too") {
  context.add_function(scaling("g", 2));
  context.add_function(
      context.trace("f", [](const auto& a, const auto& b) { return Handles{a, b, a + b}; }));
  CHECK(context.function_names() == std::vector<std::string>{"f", "g"});
  CHECK(context.find_function("f").value().output_count() == 3);
  CHECK_FALSE(context.find_function("MatMul").has_value());
  const OpSignature function = context.signature_of("f");
  CHECK((function.is_function && function.inputs == 2 && function.outputs == 3));
  const OpSignature op = context.signature_of("Unpack");
  CHECK((!op.is_function && op.inputs == 1 && !op.outputs));
  CHECK(op.attributes == std::vector<std::string>{"num", "axis"});
  CHECK_ERROR(context.signature_of("h"), not_found, "'h'");
}

TEST_CASE_FIXTURE(Library, "a function is instantiated for any local device, and no other") {
  const GraphFunction f = scaling("f", 2);
  for (int i = 0; i < 3; ++i) {
    const InstantiatedFunction there = f.instantiate({x}, {.device = cpu(i)});
    CHECK(there.device() == cpu(i));
    CHECK(there({x})[0].device() == cpu(i));
  }
  CHECK_ERROR(f.instantiate({x}, {.device = "/job:worker/task:0/CPU:0"}), invalid_argument,
              "no device");
}

TEST_CASE_FIXTURE(Library, "the key covers the op, its attributes, the device and the inputs") {
  const TensorHandle m = context.tensor({{1.0F, 2.0F}, {3.0F, 4.0F}});
  const auto multiply = [&](const Attributes& attributes, const char* device = "") {
    return misses([&] { context.execute("MatMul", {m, m}, attributes, {.device = device}); });
  };
  CHECK(multiply({{"transpose_a", true}, {"transpose_b", false}}) == 1);
  CHECK(multiply({{"transpose_b", false}, {"transpose_a", true}}) == 0);
  CHECK(multiply({{"transpose_b", true}, {"transpose_a", false}}) == 1);
  CHECK(multiply({{"transpose_b", true}, {"transpose_a", false}}, "CPU:1") == 1);

  const GraphFunction f = scaling("f", 2);
  CHECK(misses([&] { f({x}); }) == 1);
  CHECK(misses([&] { f({context.tensor({5.0F, 6.0F})}); }) == 0);
  CHECK(misses([&] { f({m}); }) == 1);
  CHECK(misses([&] { f({context.tensor({5.0F, 6.0F}, "CPU:1")}); }) == 1);

  const GraphFunction read =
      context.trace("read", [](const auto& v) { return Variable(v).read(); });
  CHECK(misses([&] { read({context.variable(x).handle()}); }) == 1);
  CHECK(misses([&] {
          CHECK_SAME(read({context.variable(Tensor{7.0F, 8.0F}).handle()})[0].get(),
                     floats({7, 8}));
        }) == 0);
  CHECK(misses([&] { read({context.variable(m).handle()}); }) == 1);
}

TEST_CASE_FIXTURE(Library, "an op's axes are part of its key, and its indices are not") {
  const TensorHandle m = context.tensor({{1, 2}, {3, 4}});
  CHECK_SAME(sum(m, {0}).get(), ints({4, 6}));
  CHECK_SAME(sum(m, {1}).get(), ints({3, 7}));
  CHECK(misses([&] { sum(m, {0}); }) == 0);
  gather(m, 0);
  CHECK(misses([&] { CHECK_SAME(gather(m, 1).get(), ints({3, 4})); }) == 0);
}

TEST_CASE_FIXTURE(Library, "an op that is resized gives what a newly compiled one gives") {
  const auto run_ops = [](const Context& on, int rows, int columns) {
    const TensorHandle m = on.tensor(noise({rows, columns}));
    const auto constant = [&](const std::vector<int>& values) {
      return on.tensor(Tensor::from(values));
    };
    const auto run = [&](const char* op, const Handles& inputs, const Attributes& attributes = {}) {
      return on.execute(op, inputs, attributes)[0].get();
    };
    const TensorHandle axis = on.tensor(Tensor::scalar(rows % 2));
    return std::vector{run("Mul", {m, on.tensor(noise({columns}))}),
                       run("Identity", {m}),
                       run("Cast", {m}, {{"DstT", DType::int32}}),
                       run("Softmax", {m}),
                       run("MatMul", {m, m}, {{"transpose_b", true}}),
                       run("Sum", {m, axis}),
                       run("ConcatV2", {m, m, axis}),
                       run("Reshape", {m, constant({columns, rows})}),
                       run("Transpose", {m, constant({rows % 2, 1 - (rows % 2)})}),
                       run("Slice", {m, constant({0, 0}), constant({rows / 3, columns})}),
                       run("Fill", {constant({rows, columns}), on.tensor(Tensor::scalar(rows))})};
  };
  for (const int rows : {4, 5, 2, 1, 0, 300, 7}) {
    for (const int columns : {3, 1, 200, 6}) {
      const std::vector resized = run_ops(context, rows, columns);
      const std::vector compiled = run_ops(Context(context.environment()), rows, columns);
      for (std::size_t i = 0; i < resized.size(); ++i) CHECK_SAME(resized[i], compiled[i]);
    }
  }
}

TEST_CASE_FIXTURE(Library, "an op that is resized can still fail, and be traced") {
  const auto add = [&](std::int64_t left, std::int64_t right) {
    return (context.tensor(noise({left})) + context.tensor(noise({right}))).get();
  };
  add(2, 2);
  const Tensor resized = add(3, 3);
  CHECK_ERROR(add(3, 4), invalid_argument, "[4]");
  context.collect_metadata(true);
  CHECK_SAME(add(3, 3), resized);
}

TEST_CASE_FIXTURE(Library, "inline writers and steps lose none of each other's updates") {
  const Variable counter = context.variable(0);
  const GraphFunction increment = context.trace("increment", [&] {
    counter.assign_add(1);
    return counter.read();
  });
  const auto work = [&](bool takes_steps) {
    for (int i = 0; i < 5000; ++i) {
      if (takes_steps) increment({});
      counter.assign_add(1);
    }
  };
  {
    const std::array threads{std::jthread(work, false), std::jthread(work, false),
                             std::jthread(work, true)};
  }
  CHECK(counter.read().item<int>() == 20'000);
}

TEST_CASE("the cache drops what was used longest ago, and adding overwrites") {
  const auto kernel = [](std::uint64_t key) {
    return std::make_shared<CachedKernel>(CachedKernel{.key = {key}});
  };
  KernelCache cache(2);
  CHECK(cache.find({1}) == nullptr);
  cache.add({1}, kernel(1));
  cache.add({2}, kernel(2));
  const CachedKernelPtr replacement = kernel(2);
  cache.add({2}, replacement);
  CHECK(cache.find({2}) == replacement);
  CHECK(cache.find({1}) != nullptr);
  cache.add({3}, kernel(3));
  CHECK(cache.find({2}) == nullptr);
  CHECK(cache.find({1}) != nullptr);
  CHECK(cache.stats().size == 2);
}

TEST_CASE("a kernel that is held survives its eviction") {
  const Context context({.kernel_cache_size = 2});
  const TensorHandle x = context.tensor({1});
  const InstantiatedFunction held =
      context.trace("f", [](const auto& a) { return -a; }).instantiate({x});
  for (std::int64_t size = 1; size < 10; ++size) relu(context.tensor(noise({size})));
  const KernelCacheStats before = context.kernel_cache();
  CHECK(before.size == 2);
  CHECK(held({x})[0].item<int>() == -1);
  CHECK(context.kernel_cache().misses == before.misses);
}

TEST_CASE_FIXTURE(Library, "clearing the caches drains executors, and keeps functions") {
  context.add_function(scaling("f", 2));
  const Executor queue(context, Executor::Mode::async);
  const Scope scope(context, {.executor = &queue});
  const Gate gate(context);
  const Handles pending{context.execute("f", {x})[0], reshape(x, {3})};
  CHECK_ERROR(context.clear_caches({.timeout = 5ms}), deadline_exceeded, "");
  gate.open();
  context.clear_caches();
  CHECK((pending[0].is_ready() && pending[1].is_ready()));
  CHECK(context.kernel_cache().size == 0);
  CHECK_SAME(context.execute("f", {x})[0].get(), floats({2, 4}));
  CHECK_ERROR(queue.sync(), invalid_argument, "cannot reshape");
}

}  // namespace
}  // namespace troupe::test
