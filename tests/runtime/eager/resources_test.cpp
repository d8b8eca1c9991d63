// Variables, tables and lists as eager ops. Values and codes are those of TensorFlow 2.19.
#include <fstream>
#include <thread>

#include "runtime/core/access.hpp"
#include "runtime/eager/execute.hpp"
#include "tests/support/two_nodes.hpp"

namespace troupe::test {
namespace {

const std::string anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

Tensor longs(const std::vector<std::int64_t>& values) {
  return Tensor::from(values);
}

struct ResourceOps {
  TensorHandle run(std::string_view op, const Handles& inputs,
                   const Attributes& attributes = {}) const {
    const Handles outputs = owner->execute(op, inputs, attributes);
    return outputs.empty() ? TensorHandle() : outputs[0];
  }
  TensorHandle variable(const std::string& name, const std::string& container = "") const {
    return run("VarHandleOp", {},
               {{"dtype", DType::float32},
                {"shape", PartialShape()},
                {"shared_name", name},
                {"container", container}});
  }
  TensorHandle read(const TensorHandle& handle, DType dtype = DType::float32) const {
    return run("ReadVariableOp", {handle}, {{"dtype", dtype}});
  }
  void assign(const TensorHandle& handle, const TensorHandle& value) const {
    run("AssignVariableOp", {handle, value});
  }
  TensorHandle table(const std::string& op, Attributes attributes = {},
                     const Handles& inputs = {}) const {
    if (!attributes.has("key_dtype")) attributes.set("key_dtype", DType::int64);
    if (!attributes.has("value_dtype")) attributes.set("value_dtype", DType::float32);
    return run(op, inputs, attributes);
  }
  TensorHandle named_table(const std::string& name) const {
    return table("MutableHashTableV2", {{"shared_name", name}});
  }
  void insert(const TensorHandle& handle, std::int64_t key, float value) const {
    run("LookupTableInsertV2", {handle, longs({key}), floats({value})});
  }
  Tensor find(const TensorHandle& handle, const std::vector<std::int64_t>& keys) const {
    return run("LookupTableFindV2", {handle, longs(keys), -1.0F}).get();
  }
  std::int64_t size(const TensorHandle& handle) const {
    return run("LookupTableSizeV2", {handle}).item<std::int64_t>();
  }
  TensorHandle list_of(const Tensor& rows) const {
    return run("TensorListFromTensor", {rows, Tensor::scalar(-1)});
  }
  TensorHandle push(const TensorHandle& list, const TensorHandle& element) const {
    return run("TensorListPushBack", {list, element});
  }
  Tensor stack(const TensorHandle& list) const {
    return run("TensorListStack", {list, Tensor::scalar(-1)}, {{"element_dtype", DType::float32}})
        .get();
  }

  const Context* owner;
};

struct Resources : ResourceOps {
  Resources() : ResourceOps{&context} {}

  Context context{three_cpus()};
};

TEST_CASE_FIXTURE(Resources, "handles with one container and name are one variable") {
  assign(variable("v"), 1.0F);
  assign(variable("v", "other"), 2.0F);
  assign(variable(""), 3.0F);
  CHECK(read(variable("v", "localhost")).item<float>() == 1);
  CHECK(read(variable("v", "other")).item<float>() == 2);
  CHECK(read(variable("")).item<float>() == 3);
  CHECK(variable("v").dtype() == DType::resource);
  CHECK(variable("v").shape() == Shape{});
  CHECK(variable("v").device() == cpu(0));

  const TensorHandle alias = run("Identity", {variable("v")}, {{"T", DType::resource}});
  assign(alias, floats({1, 2, 3}));
  run("ResourceScatterAdd", {alias, ints({1}), floats({10})});
  run("ResourceApplyGradientDescent", {variable("v"), 1.0F, floats({1, 1, 1})});
  CHECK_SAME(run("ResourceGather", {alias, ints({1, 2})}).get(), floats({11, 2}));
  CHECK_SAME(run("VariableShape", {alias}).get(), ints({3}));
  CHECK_SAME(Variable(alias).read().get(), floats({0, 11, 2}));

  const Context other(context.environment());
  const ResourceOps elsewhere{&other};
  CHECK_ERROR(elsewhere.read(elsewhere.variable("v")), failed_precondition, "has no value");
}

TEST_CASE_FIXTURE(Resources, "a variable without a value, or of another dtype, is refused") {
  const TensorHandle v = variable("v");
  CHECK_FALSE(run("VarIsInitializedOp", {v}).item<bool>());
  CHECK_ERROR(read(v), failed_precondition, "variable 'v' has no value");
  CHECK_ERROR(run("AssignAddVariableOp", {v, 1.0F}), not_found, "has no value");
  CHECK_ERROR(run("VariableShape", {v}), not_found, "has no value");
  const Attributes strictly{{"ignore_lookup_error", false}};
  CHECK_ERROR(run("DestroyResourceOp", {v}, strictly), not_found, "has no value");

  assign(v, 1.0F);
  CHECK(run("VarIsInitializedOp", {v}).item<bool>());
  CHECK_ERROR(read(v, DType::int32), invalid_argument, "holds float32, not int32");
  CHECK_ERROR(assign(v, 1), invalid_argument, "to a variable of float32");
  CHECK_ERROR(assign(v, v), invalid_argument, "a handle cannot be");
  CHECK_ERROR(run("AddV2", {v, v}), invalid_argument, "takes no variable");
  CHECK_ERROR(read(Tensor::scalar(1.0F)), invalid_argument, "not a variable");
  CHECK_ERROR(run("VarHandleOp", {}), invalid_argument, "'dtype' is missing");

  run("DestroyResourceOp", {v}, strictly);
  CHECK_ERROR(read(v), failed_precondition, "has no value");
  assign(variable("v"), 1);
  CHECK(read(v, DType::int32).item<int>() == 1);
}

TEST_CASE_FIXTURE(Resources, "each anonymous handle is a variable of its declared dtype") {
  const TensorHandle v = variable(anonymous);
  CHECK_SAME(read(v).get(), floats({}));
  CHECK_ERROR(assign(v, 1), invalid_argument, "to a variable of float32");
  assign(v, 1.0F);
  CHECK_FALSE(run("VarIsInitializedOp", {variable(anonymous)}).item<bool>());
  run("DestroyResourceOp", {v});
  CHECK(read(v).item<float>() == 1);
}

TEST_CASE("a variable's memory goes with its last handle, its destruction or its context") {
  static constexpr float number = 1;
  std::atomic<int> released = 0;
  const auto value = [&] {
    return Tensor::borrow(&number, DType::float32, {}, [&] { ++released; });
  };
  auto context = std::make_unique<Context>();
  const ResourceOps ops{context.get()};
  ops.assign(ops.variable("kept"), value());
  ops.assign(ops.variable("destroyed"), value());
  ops.assign(ops.variable(anonymous), value());
  wait_until([&] { return released == 1; });
  ops.run("DestroyResourceOp", {ops.variable("destroyed")});
  wait_until([&] { return released == 2; });
  const TensorHandle survivor = context->tensor(floats({1}));
  context.reset();
  wait_until([&] { return released == 3; });
  CHECK_SAME(survivor.get(), floats({1}));
}

TEST_CASE_FIXTURE(Resources, "a name without a value is forgotten, unless it has a handle") {
  const TensorHandle held = variable("held");
  const std::weak_ptr dropped = Access::data(variable("dropped"))->storage;
  for (int i = 0; i < 20; ++i) variable("v" + std::to_string(i));
  CHECK(dropped.expired());
  assign(variable("held"), 1.0F);
  CHECK(read(held).item<float>() == 1);
}

TEST_CASE_FIXTURE(Resources, "a function declares variables, which may also be its inputs") {
  const GraphFunction f = context.trace("f", [&](const TensorHandle& given) {
    cond(
        true,
        [&] {
          assign(variable("v"), 5.0F);
          return Handles{};
        },
        [] { return Handles{}; });
    return read(given);
  });
  assign(variable("v"), 1.0F);
  assign(variable("w"), 2.0F);
  CHECK(f({variable("v")})[0].item<float>() == 5);
  CHECK(f({variable("w")})[0].item<float>() == 2);

  const GraphFunction make = context.trace("make", [&](const TensorHandle& value) {
    TensorHandle made = variable(anonymous);
    assign(made, value);
    return made;
  });
  const TensorHandle one = make({1.0F})[0];
  CHECK(read(make({2.0F})[0]).item<float>() == 2);
  CHECK(read(one).item<float>() == 1);
}

TEST_CASE_FIXTURE(Resources, "resources and lists keep their order on an async executor") {
  const Executor queue(context, Executor::Mode::async);
  const Scope scope(context, {.executor = &queue});
  const Gate gate(context);
  const TensorHandle v = variable("v");
  const TensorHandle t = named_table("t");
  assign(v, gate.value());
  insert(t, 1, 2);
  const TensorHandle list = push(list_of(floats({1})), read(variable("v")));
  CHECK_FALSE(v.is_ready());
  gate.open(Tensor::scalar(7.0F));
  CHECK_SAME(stack(list), floats({1, 7}));
  CHECK_SAME(find(t, {1}), floats({2}));
}

TEST_CASE_FIXTURE(Resources, "a table is filled once, and then only read") {
  const TensorHandle t = table("HashTableV2", {{"shared_name", "t"}});
  CHECK_ERROR(find(t, {1}), failed_precondition, "not initialised");
  run("InitializeTableV2", {t, longs({1, 2}), floats({10, 20})});
  CHECK_SAME(find(t, {2, 3}), floats({20, -1}));
  CHECK_ERROR(insert(t, 3, 30), unimplemented, "not mutable");
  CHECK_ERROR(run("LookupTableFindV2", {t, ints({1}), -1.0F}), invalid_argument, "keys of int64");
  CHECK_ERROR(size(variable("t")), invalid_argument, "not a table");
  CHECK_ERROR(t.get(), invalid_argument, "a table's");
  CHECK_ERROR(table("HashTableV2", {{"shared_name", "t"}, {"key_dtype", DType::string}}),
              invalid_argument, "maps int64 to float32, not string to float32");
  CHECK_ERROR(table("HashTableV2", {{"key_dtype", DType::float32}}), not_found, "not supported");

  const TensorHandle lines = table("AnonymousHashTable", {{"value_dtype", DType::string}});
  execute_op(Access::context(context), ScopeFrame::current(*Access::context(context)),
             definition_of(table_text_op), {lines, Tensor::scalar(std::string("a\nb\n"))},
             {{"key_index", -1}, {"value_index", -2}});
  CHECK(run("LookupTableFindV2", {lines, longs({1}), Tensor::scalar(std::string())})
            .item<std::string>() == "b");
}

TEST_CASE_FIXTURE(Resources, "every kind of mutable table inserts, replaces and removes") {
  const Handles reserved{Tensor::scalar(std::int64_t{-1}), Tensor::scalar(std::int64_t{-2})};
  for (const TensorHandle& t :
       {table("MutableHashTableV2"), table("MutableHashTableOfTensorsV2"),
        table("AnonymousMutableHashTable"), table("AnonymousMutableHashTableOfTensors"),
        table("MutableDenseHashTableV2", {}, reserved),
        table("AnonymousMutableDenseHashTable", {}, reserved)}) {
    CHECK(size(t) == 0);
    for (int key = 0; key < 4; ++key) insert(t, key, 1);
    run("LookupTableInsertV2", {t, longs({1, 9, 9}), floats({2, 3, 4})});
    run("LookupTableRemoveV2", {t, longs({0})});
    CHECK_SAME(find(t, {0, 1, 2, 9}), floats({-1, 2, 1, 4}));
    CHECK(size(t) == 4);
  }
  CHECK_ERROR(table("MutableDenseHashTableV2", {}, {reserved[0], reserved[0]}), invalid_argument,
              "must differ");
}

TEST_CASE_FIXTURE(Resources, "tables are shared by name, and without one by their attributes") {
  insert(named_table("t"), 1, 2);
  insert(named_table(""), 1, 3);
  insert(table("AnonymousMutableHashTable"), 1, 4);
  CHECK_SAME(find(named_table("t"), {1}), floats({2}));
  CHECK_SAME(find(named_table(""), {1}), floats({3}));
  CHECK(size(table("AnonymousMutableHashTable")) == 0);
  run("DestroyResourceOp", {named_table("t")});
  CHECK(size(named_table("t")) == 0);
}

TEST_CASE_FIXTURE(Resources, "a table passes through functions, branches and loops") {
  const GraphFunction fill = context.trace("fill", [&](const TensorHandle& given) {
    const auto step = [&](const Handles& values) {
      run("LookupTableInsertV2",
          {values[1], cast(values[0], DType::int64), cast(values[0], DType::float32)});
      return Handles{values[0] + 1, values[1]};
    };
    const Handles last =
        while_loop([](const Handles& values) { return values[0] < 5; }, step, {0, given});
    return Handles{last[1], run("LookupTableSizeV2", {named_table("t")})};
  });
  const Handles outputs = fill({named_table("t")});
  CHECK(outputs[1].item<std::int64_t>() == 5);
  CHECK_SAME(find(outputs[0], {4, 5}), floats({4, -1}));
  const TensorHandle other = table("AnonymousMutableHashTable");
  const auto pass = [&] { return fill({other}); };
  CHECK(size(cond(context.tensor(Tensor::scalar(true)), pass, pass)[0]) == 5);
}

TEST_CASE_FIXTURE(Resources, "new keys seldom move a table, and a failed call adds none") {
  const TensorHandle t = named_table("t");
  const auto exported = [&] { return context.execute("LookupTableExportV2", {t})[0].get(); };
  insert(t, 0, 0);
  Tensor keys = exported();
  const std::size_t kernels = context.kernel_cache().size;
  int moves = 0;
  for (int key = 1; key < 200; ++key) {
    insert(t, key, static_cast<float>(key));
    moves += static_cast<int>(std::exchange(keys, exported()).data() != keys.data());
  }
  CHECK(moves < 15);
  CHECK(context.kernel_cache().size == kernels);

  const GraphFunction failing = context.trace("failing", [&](const TensorHandle& is_fine) {
    insert(t, 500, 1);
    run("Assert", {is_fine, 0});
  });
  CHECK_ERROR(failing({false}), invalid_argument, "");
  CHECK_SAME(find(t, {199, 500}), floats({199, -1}));
  insert(t, 501, 2);
  const Tensor values = context.execute("LookupTableExportV2", {t})[1].get();
  insert(t, 0, 3);
  CHECK_SAME(find(t, {0, 500, 501}), floats({3, -1, 2}));
  CHECK(values.values<float>()[0] == 0);
}

TEST_CASE_FIXTURE(Resources, "threads read a table of strings while others add to it") {
  const TensorHandle t =
      table("MutableHashTableV2", {{"key_dtype", DType::string}, {"value_dtype", DType::string}});
  std::atomic<int> found = 0;
  const auto work = [&](char letter) {
    for (int i = 0; i < 50; ++i) {
      const Tensor text = Tensor::scalar(std::string(30 + i, letter));
      run("LookupTableInsertV2", {t, text, text});
      const TensorHandle value = run("LookupTableFindV2", {t, text, Tensor::scalar(std::string())});
      found += static_cast<int>(value.item<std::string>() == text.values<std::string>()[0]);
    }
  };
  {
    const std::array threads{std::jthread(work, 'a'), std::jthread(work, 'b'),
                             std::jthread(work, 'c')};
  }
  CHECK(found == 150);
  CHECK(size(t) == 150);
}

TEST_CASE_FIXTURE(Resources, "a model's table is not mistaken for the context's") {
  const Scratch folder;
  std::ofstream(folder / "graph.pbtxt") << R"(
      node { name: "t" op: "MutableHashTableV2" attr { key: "shared_name" value { s: "t" } }
             attr { key: "key_dtype" value { type: DT_INT64 } }
             attr { key: "value_dtype" value { type: DT_FLOAT } } }
      node { name: "size" op: "LookupTableSizeV2" input: "t" })";
  const Model model(context, SavedModel(folder / "graph.pbtxt"));
  insert(named_table("t"), 1, 2);
  CHECK(model.signature("serving_default")({}).begin()->second.values<std::int64_t>()[0] == 0);
  CHECK_ERROR(model.graph_function(), unimplemented, "only be called as a signature");
}

TEST_CASE_FIXTURE(Resources, "lists and optionals are values of ops, functions and variables") {
  const TensorHandle list = list_of(floats({1, 2}));
  CHECK(list.dtype() == DType::variant);
  CHECK_SAME(stack(push(list, 3.0F)), floats({1, 2, 3}));
  CHECK_SAME(stack(push(list.get(), 4.0F).to("CPU:1")), floats({1, 2, 4}));
  CHECK_SAME(stack(run("AddN", {list, list, run("ZerosLike", {list})})), floats({2, 4}));
  CHECK_ERROR(list + list, invalid_argument, "variant");

  const TensorHandle other = list_of(floats({7}));
  const GraphFunction f = context.trace("f", [&](const TensorHandle& given) {
    return Handles{push(given, 5.0F), push(list, 5.0F), push(other, 5.0F)};
  });
  const Handles lists = f({other});
  CHECK_SAME(stack(lists[0]), floats({7, 5}));
  CHECK_SAME(stack(lists[1]), floats({1, 2, 5}));
  CHECK_SAME(stack(lists[2]), floats({7, 5}));
  CHECK(f.instantiate({other}).inputs()[0].dtype == DType::variant);

  assign(variable("v"), list);
  CHECK_SAME(stack(read(variable("v"), DType::variant)), floats({1, 2}));
  CHECK(run("OptionalHasValue", {run("OptionalFromValue", {list})}).item<bool>());
  CHECK_FALSE(run("OptionalHasValue", {run("OptionalNone", {})}).item<bool>());
  CHECK_ERROR(stack(run("OptionalNone", {})), invalid_argument, "expected a tensor list");
  CHECK_ERROR(run("TensorArrayV3", {1}, {{"dtype", DType::float32}}), unimplemented,
              "tensor array");
}

TEST_CASE_FIXTURE(TwoNodes, "a node keeps its own variables, tables and lists") {
  const ResourceOps ops{&context};
  const TensorHandle local_list = ops.list_of(floats({1}));
  ops.assign(ops.variable("v"), 1.0F);
  const Scope scope(context, {.device = first});
  const TensorHandle v = ops.variable("v");
  CHECK(v.device() == remote_cpu(0));
  CHECK_ERROR(ops.read(v), failed_precondition, "has no value");
  ops.assign(v, 2.0F);
  CHECK(ops.read(ops.variable("v")).item<float>() == 2);
  ops.insert(ops.named_table("t"), 1, 3);
  CHECK_SAME(ops.find(ops.named_table("t"), {1}), floats({3}));

  const TensorHandle list = ops.push(ops.list_of(floats({1})), 2.0F);
  CHECK_ERROR(list.get(), unimplemented, "cannot leave");
  CHECK_ERROR(list.to(second), unimplemented, "cannot leave");
  CHECK_ERROR(ops.push(local_list, 2.0F), unimplemented, "cannot leave");
  CHECK_ERROR(context.tensor(local_list.get()), unimplemented, "cannot leave");
  CHECK_SAME(ops.stack(list), floats({1, 2}));
}

}  // namespace
}  // namespace troupe::test
