#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/schema_parser.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a schema's notation gives arguments, attributes and defaults") {
  const OpSchema schema = parse_schema(
      "Example(a, b: T, ref: &T, parts: N*int32, rest: Trest...) -> out: T; T in index|bool = "
      "int64, mode in 'x'|'y' = 'y', rate = 0.5, low, high: int = -1, sizes = [1, 2], shape = any");
  CHECK(schema.name == "Example");
  REQUIRE(schema.inputs.size() == 5);
  CHECK((schema.inputs[1].name == "b" && schema.inputs[1].type_attribute == "T"));
  CHECK((schema.inputs[2].is_reference && !schema.inputs[2].is_list()));
  CHECK((schema.inputs[3].dtype == DType::int32 && schema.inputs[3].length_attribute == "N"));
  CHECK(schema.inputs[4].length_attribute == "Trest");
  std::string attributes;
  for (const auto& each : schema.attributes) {
    attributes += each.name + ":" + each.type;
    attributes += each.default_value ? "=" + attribute_text(*each.default_value) + " " : " ";
  }
  CHECK(
      attributes ==
      "N:int Trest:list(type) T:type=int64 mode:string=\"y\" rate:float=0.5 low:int=-1 high:int=-1 "
      "sizes:list(int)=[1, 2] shape:shape=any ");
  CHECK(schema.attributes[2].allowed_dtypes ==
        std::vector{DType::int32, DType::int64, DType::boolean});
  CHECK_ERROR(parse_schema("Example(x: T); T in flots"), invalid_argument, "'flots' names no");
  CHECK_ERROR(parse_schema("Example(x T)"), invalid_argument, "expected ':'");
}

TEST_CASE("each op's schema parses, and each default has its attribute's type and is allowed") {
  for (const OpDefinition& op : all_ops()) {
    INFO(op.name);
    GraphNode node{.op = op.name};
    for (const auto& each : op.attributes) {
      if (each.default_value) node.attributes.set(each.name, *each.default_value);
    }
    node.inputs.resize(std::ranges::count(op.inputs, false, &OpSchema::ArgumentSpec::is_list));
    CHECK(error_of([&] { op.check_node(node); }) == "no error");
  }
}

TEST_CASE("the inputs of a graph's node must have the dtypes that its attributes state") {
  GraphRunner runner;
  const Tensor x = ints({1, 2});
  CHECK_SAME(runner.op("AddV2", {x, x}, {{"T", DType::int32}}), ints({2, 4}));
  CHECK_ERROR(runner.op("AddV2", {x, x}, {{"T", DType::float32}}), invalid_argument,
              "(AddV2): attribute 'T' is float32, but input 'x' is int32");
  CHECK_ERROR(runner.op("Reshape", {x, ints({2})}, {{"Tshape", DType::int64}}), invalid_argument,
              "attribute 'Tshape' is int64, but input 'shape' is int32");
  CHECK_ERROR(runner.op("StringFormat", {x}, {{"T", std::vector{DType::float32}}}),
              invalid_argument, "attribute 'T' is [float32], but input 'inputs' is int32");
}

TEST_CASE("a dtype that a node leaves out follows from its inputs, and must be allowed") {
  GraphRunner runner;
  CHECK_ERROR(runner.op("Pack", {ints({1}), floats({1})}), invalid_argument,
              "is int32 but input 'values' is float32");
  CHECK_ERROR(runner.op("Floor", {ints({1})}), invalid_argument,
              "'T' must be one of [float16, bfloat16, float32, float64], got int32 from input 'x'");
  CHECK_ERROR(runner.op("StringLength", {ints({1})}), invalid_argument,
              "input 'input' must be string, got int32");
  CHECK_ERROR(runner.op("Shape", {ints({1})}, {{"out_type", DType::float32}}), invalid_argument,
              "attribute 'out_type' must be one of [int32, int64], got float32");
}

TEST_CASE("dtypes are checked in a node whose inputs' shapes are known only at run time") {
  Graph graph;
  const Value unique = graph.add({"unique", "Unique", {graph.add_parameter("x")}});
  graph.results = {graph.add({"again", "Unique", {unique}, {{"T", DType::float32}}})};
  CHECK_ERROR(GraphRunner().call(graph, {ints({1, 1})}), invalid_argument,
              "attribute 'T' is float32, but input 'x' is int32");
}

TEST_CASE("an attribute of another type, value or length is refused with the value received") {
  GraphRunner runner;
  const Tensor x = floats({1, 2});
  CHECK_ERROR(runner.op("LeakyRelu", {x}, {{"alpha", 1}}), invalid_argument,
              "(LeakyRelu): attribute 'alpha' must be of type float, got 1");
  CHECK_ERROR(runner.op("BiasAdd", {x, x}, {{"data_format", std::string("HW")}}), invalid_argument,
              R"(attribute 'data_format' must be one of ["NHWC", "NCHW"], got "HW")");
  CHECK_ERROR(runner.op("AddN", {x, x}, {{"N", 3}}), invalid_argument,
              "attribute 'N' gives 'inputs' a length of 3, so it takes 3 inputs, not 2");
}

TEST_CASE("a graph may hold unknown attributes only if they state dtypes or lengths") {
  Graph graph;
  const Attributes added_later{{"Tnew", DType::int32}, {"Tlist", Ints()}, {"Nnew", 0}};
  graph.add({"a", "Relu", {graph.add_parameter("x")}, added_later});
  CHECK(find_unsupported(graph).empty());
  graph.nodes.back().attributes.set("Slope", 1.0F);
  graph.nodes.back().attributes.set("Truncate", true);
  CHECK(find_unsupported(graph) == std::vector<std::string>{"Relu.Slope", "Relu.Truncate"});
}

TEST_CASE("the public schemas are those of the public ops") {
  const OpSchema* schema = find_op_schema("Assert");
  REQUIRE(schema != nullptr);
  CHECK((schema->has_side_effects && schema->inputs[0].dtype == DType::boolean));
  CHECK(find_op_schema("_Elementwise") == nullptr);
  CHECK(find_op_schema("Frobnicate") == nullptr);
}

}  // namespace
}  // namespace troupe::test
