// Functions in TensorFlow's format, and the ops that name functions.
#include <fmt/format.h>

#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"
#include "runtime/formats/graphdef/text_format.hpp"
#include "tests/support/two_nodes.hpp"
#include "troupe_graph.pb.h"

namespace troupe::test {
namespace {

/// The text of a FunctionDef from x to y, which is the first output of its node "y".
std::string function_text(const std::string& name, const std::string& nodes,
                          const std::string& input = "type: DT_FLOAT",
                          const std::string& more = "") {
  return fmt::format(R"(function {{
      signature {{ name: "{}" input_arg {{ name: "x" {} }} output_arg {{ name: "y" }} {} }}
      {} ret {{ key: "y" value: "y:y:0" }} }})",
                     name, input, more, nodes);
}

std::string unary_text(const std::string& name, const std::string& op) {
  return function_text(name, fmt::format(R"(node_def {{ name: "y" op: "{}" input: "x" }})", op));
}

std::string library_bytes(const std::string& text) {
  schema::Graph graph;
  parse_text("library {" + text + "}", graph);
  return graph.library().SerializeAsString();
}

Attributes branches(const std::string& one, const std::string& other) {
  return {{"then_branch", FunctionName{one}}, {"else_branch", FunctionName{other}}};
}

struct ImportedFunctions {
  ImportedFunctions() { add(unary_text("negate", "Neg") + unary_text("square", "Square")); }

  void add(const std::string& text) { context.import_functions(library_bytes(text)); }
  float call(std::string_view name, const Handles& inputs,
             const Attributes& attributes = {}) const {
    return context.execute(name, inputs, attributes).at(0).item<float>();
  }

  Context context;
};

TEST_CASE_FIXTURE(ImportedFunctions,
                  "a FunctionDef is called by name or by an op, and compiled once") {
  const Attributes f{{"f", FunctionName{"square"}},
                     {"Tin", std::vector{DType::float32}},
                     {"Tout", std::vector{DType::float32}},
                     {"config_proto", "x"}};
  CHECK(call("square", {3.0F}) == 9);
  const std::uint64_t misses = context.kernel_cache().misses;
  CHECK(call("square", {4.0F}, {{"executor_type", ""}}) == 16);
  CHECK(call("PartitionedCall", {5.0F}, f) == 25);
  CHECK(call("StatefulPartitionedCall", {6.0F}, f) == 36);
  CHECK(context.find_function("square").value()({7.0F})[0].item<float>() == 49);
  CHECK(context.kernel_cache().misses == misses);
  CHECK(context.function_names() == std::vector<std::string>{"negate", "square"});
  CHECK(context.signature_of("square").inputs == 1);

  CHECK_ERROR(call("square", {3}), invalid_argument,
              "input 0 of 'square' must be float32, got int32");
  CHECK_ERROR(call("square", {}), invalid_argument, "takes 1 inputs, not 0");
  CHECK_ERROR(call("PartitionedCall", {3.0F}), invalid_argument, "'f' must name a function");
  CHECK_ERROR(call("PartitionedCall", {3.0F}, {{"f", FunctionName{"cube"}}}), not_found, "'cube'");
  CHECK_ERROR(call("PartitionedCall", {3.0F}, {{"f", FunctionName{"square"}}, {"Tout", Ints()}}),
              invalid_argument, "'Tout' has 0 dtypes");
}

TEST_CASE_FIXTURE(ImportedFunctions, "callees may come later, and be removed and replaced") {
  add(unary_text("outer", "inner"));
  CHECK_ERROR(call("outer", {3.0F}), not_found, "'inner'");
  add(unary_text("inner", "negate"));
  const Attributes both = branches("outer", "square");
  CHECK(call("outer", {3.0F}) == -3);
  CHECK(call("If", {true, 3.0F}, both) == -3);
  CHECK(call("square", {3.0F}) == 9);

  context.remove_function("negate");
  CHECK(context.kernel_cache().size == 1);
  CHECK_ERROR(call("outer", {3.0F}), not_found, "'negate'");
  add(unary_text("negate", "Sign"));
  CHECK(call("outer", {3.0F}) == 1);
  CHECK(call("If", {true, 3.0F}, both) == 1);
}

TEST_CASE_FIXTURE(ImportedFunctions,
                  "a name has one FunctionDef, whatever the order of its nodes") {
  const std::string one = R"(node_def { name: "a" op: "Neg" input: "x" })";
  const std::string two = R"(node_def { name: "y" op: "Sign" input: "a:y:0" })";
  add(function_text("f", one + two));
  add(function_text("f", two + one));
  context.add_function(context.find_function("f").value());
  CHECK_ERROR(add(unary_text("g", "Neg") + unary_text("f", "Neg")), invalid_argument,
              "another body");
  CHECK_ERROR(call("g", {1.0F}), not_found, "'g'");
  CHECK_ERROR(context.add_function(context.trace("f", [] {})), invalid_argument, "another body");
  CHECK_ERROR(add(unary_text("Relu", "Neg")), invalid_argument, "name of an op");
  CHECK_ERROR(context.import_function(""), invalid_argument, "needs a name");
  CHECK_ERROR(context.import_function("\xff"), data_loss, "FunctionDef");
  for (int i = 0; i < 3; ++i) {
    CHECK(call("f", {3.0F}) == -1);
    context.remove_function("f");
  }
  CHECK_ERROR(call("f", {3.0F}), not_found, "'f'");
}

TEST_CASE_FIXTURE(ImportedFunctions, "what cannot be imported is refused at the first call") {
  add(unary_text("endless", "endless") + unary_text("reader", "ReadFile") +
      function_text("listed", "", R"(number_attr: "N")"));
  CHECK_ERROR(call("endless", {1.0F}), unimplemented, "calls itself");
  CHECK_ERROR(call("reader", {1.0F}), unimplemented, "unsupported ops: ReadFile");
  CHECK_ERROR(call("listed", {1.0F}), unimplemented, "'x' is a list");

  Access::context(context)->functions().set_preparation([](Graph graph) {
    graph.nodes.back().op = "Neg";
    return graph;
  });
  CHECK(call("reader", {1.0F}) == -1);
}

TEST_CASE_FIXTURE(ImportedFunctions, "placeholders take the attributes of the call") {
  const std::string node = R"(node_def { name: "y" op: "LeakyRelu" input: "x"
      attr { key: "T" value { placeholder: "T" } } attr { key: "alpha" value { placeholder: "a" } } })";
  add(function_text(
          "leaky", node, R"(type_attr: "T")",
          R"(attr { name: "T" type: "type" } attr { name: "a" type: "float" default_value { f: 0.5 } })") +
      unary_text("caller", "leaky"));
  CHECK(call("leaky", {-8.0F}, {{"T", DType::float32}}) == -4);
  CHECK(call("leaky", {-8.0F}, {{"T", DType::float32}, {"a", 0.25F}}) == -2);
  CHECK_ERROR(call("leaky", {-8.0F}, {{"T", DType::float64}}), invalid_argument, "must be float64");
  CHECK_ERROR(call("leaky", {-8.0F}), not_found, "'T' has no value");
  CHECK_ERROR(call("caller", {-8.0F}), not_found, "'T' has no value");

  add(function_text("twice", R"(
      node_def { name: "first" op: "PartitionedCall" input: "x" attr { key: "f" value { func {
          name: "leaky" attr { key: "T" value { type: DT_FLOAT } }
          attr { key: "a" value { placeholder: "b" } } } } } }
      node_def { name: "y" op: "leaky" input: "first:output:0"
          attr { key: "T" value { type: DT_FLOAT } } })",
                    "type: DT_FLOAT", R"(attr { name: "b" type: "float" })"));
  CHECK(call("twice", {-8.0F}, {{"b", 0.25F}}) == -1);
  CHECK(call("twice", {-8.0F}, {{"b", 0.75F}}) == -3);
}

TEST_CASE("the nodes of a FunctionDef run on the devices that they name") {
  Context context(Environment({.cpu_devices = 2}));
  context.import_functions(library_bytes(
      function_text("placed", R"(node_def { name: "y" op: "Neg" input: "x" device: "/cpu:1" })")));
  const TensorHandle y = context.execute("placed", {2.0F}).at(0);
  CHECK(y.item<float>() == -2);
  CHECK(y.device().ends_with("CPU:1"));

  // A list cannot leave its device.
  context.import_functions(library_bytes(function_text("listed", R"(
      node_def { name: "any" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
          attr { key: "value" value { tensor { dtype: DT_INT32 int_val: -1 } } } }
      node_def { name: "list" op: "TensorListFromTensor" input: "x" input: "any:output:0"
          device: "/cpu:1" attr { key: "element_dtype" value { type: DT_FLOAT } } }
      node_def { name: "stack" op: "TensorListStack" input: "list:output_handle:0"
          input: "any:output:0" device: "/cpu:0"
          attr { key: "element_dtype" value { type: DT_FLOAT } } }
      node_def { name: "y" op: "Neg" input: "stack:tensor:0" })")));
  CHECK(context.execute("listed", {Tensor::from(std::vector{2.0F})}).at(0).item<float>() == -2);
}

TEST_CASE_FIXTURE(ImportedFunctions, "If, Case and While take imported and traced functions") {
  const Variable tests = context.variable(0);
  const Variable steps = context.variable(0);
  context.add_function(context.trace("is_small", [&](const TensorHandle& x) {
    tests.assign_add(1);
    return x < 100;
  }));
  context.add_function(context.trace("counted", [&](const TensorHandle& x) {
    steps.assign_add(1);
    return context.execute("square", {x});
  }));
  const Attributes loop{{"cond", FunctionName{"is_small"}}, {"body", FunctionName{"counted"}}};
  CHECK(call("While", {2.0F}, loop) == 256);
  CHECK(tests.read().item<int>() == 4);
  CHECK(call("StatelessIf", {false, 3.0F}, branches("negate", "counted")) == 9);
  CHECK(steps.read().item<int>() == 4);
  const Attributes cases{{"branches", std::vector<FunctionName>{{"negate"}, {"square"}}}};
  CHECK(call("Case", {0, 3.0F}, cases) == -3);
  const std::uint64_t misses = context.kernel_cache().misses;
  CHECK(call("Case", {7, 3.0F}, cases) == 9);
  CHECK(context.kernel_cache().misses == misses);
  const GraphFunction traced = context.trace("traced", [&](const TensorHandle& x) {
    return context.execute("StatelessWhile", {x}, loop);
  });
  CHECK(traced({11.0F})[0].item<float>() == 121);

  CHECK_ERROR(call("Case", {0.0F, 3.0F}, cases), invalid_argument, "must be int32");
  CHECK_ERROR(call("If", {true, 3}, branches("negate", "square")), invalid_argument,
              "must be float32");
  CHECK_ERROR(call("If", {true}, branches("negate", "square")), invalid_argument,
              "takes 1 inputs, not 0");
  CHECK_ERROR(call("If", {}, branches("negate", "square")), invalid_argument, "at least 1");
  CHECK_ERROR(call("If", {true, 3.0F}, branches("negate", "cube")), not_found, "'cube'");
  add(function_text("caller", R"(node_def { name: "y" op: "StatefulPartitionedCall" input: "x"
      attr { key: "f" value { func { name: "counted" } } } })"));
  CHECK_ERROR(call("caller", {1.0F}), unimplemented, "captured");
}

TEST_CASE_FIXTURE(ImportedFunctions, "a FunctionDef reaches a variable by its shared name") {
  add(function_text("accumulate", R"(
      node_def { name: "v" op: "VarHandleOp" attr { key: "shared_name" value { s: "total" } } }
      node_def { name: "add" op: "AssignAddVariableOp" input: "v:resource:0" input: "x" }
      node_def { name: "y" op: "ReadVariableOp" input: "v:resource:0" input: "^add" })"));
  CHECK_ERROR(call("accumulate", {2.0F}), not_found, "total");
  const Variable total(context.execute(
      "VarHandleOp", {},
      {{"shared_name", "total"}, {"dtype", DType::float32}, {"shape", PartialShape()}})[0]);
  total.assign(Tensor::scalar(1.0F));
  CHECK(call("accumulate", {2.0F}) == 3);
  CHECK(call("If", {true, 2.0F}, branches("accumulate", "negate")) == 5);
  CHECK(total.read().item<float>() == 5);
}

TEST_CASE_FIXTURE(ImportedFunctions, "a queued call checks its inputs, and outlasts its function") {
  const Executor queue(context, Executor::Mode::async);
  const Scope scope(context, {.executor = &queue});
  const Gate gate(context);
  const TensorHandle right =
      context.execute("If", {true, gate.value()}, branches("square", "negate"))[0];
  const TensorHandle wrong = context.execute("square", {cast(gate.value(), DType::int32)})[0];
  context.remove_function("square");
  gate.open(Tensor::scalar(3.0F));
  CHECK(right.item<float>() == 9);
  CHECK_ERROR(wrong.get(), invalid_argument, "must be float32");
}

TEST_CASE_FIXTURE(TwoNodes, "a FunctionDef runs on a node") {
  context.import_functions(
      library_bytes(unary_text("negate", "Neg") + unary_text("square", "Square")));
  const TensorHandle y =
      context.execute("If", {false, 3.0F}, branches("negate", "square"), {.device = first})[0];
  CHECK(y.device() == remote_cpu(0));
  CHECK(context.execute("negate", {y}, {}, {.device = second})[0].item<float>() == -9);
}

}  // namespace
}  // namespace troupe::test
