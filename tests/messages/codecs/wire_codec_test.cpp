#include "messages/codecs/wire_codec.hpp"

#include <bit>
#include <limits>

#include "messages/codecs/schema_codec.hpp"
#include "messages/core/memory_budget.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a module crosses the wire with every kind of attribute") {
  const float infinity = std::numeric_limits<float>::infinity();
  Graph graph;
  const Attributes attributes{{"integer", std::int64_t{-3}},
                              {"infinite", infinity},
                              {"zero", -0.0F},
                              {"flag", true},
                              {"text", std::string("SAME")},
                              {"dtype", DType::uint8},
                              {"shape", PartialShape{Ints{-1, 2}}},
                              {"tensor", noise({2})},
                              {"f", FunctionName{"body"}},
                              {"ints", Ints{1, 2}},
                              {"no_ints", Ints()}};
  graph.results = {{graph.add({"node", "Op", {graph.add_parameter("x")}, attributes}).node, 2}};

  const Module module = decode_module(encode_module({{{"f", graph}}, {{"v", noise({3})}}}));
  CHECK_SAME(module.variables.at("v"), noise({3}));
  const Graph& decoded = module.functions.at("f");
  CHECK(decoded.parameters == 1);
  CHECK(decoded.results == graph.results);
  CHECK(decoded.nodes.at(1).inputs == graph.nodes[1].inputs);
  const Attributes& read = decoded.nodes[1].attributes;
  CHECK(read.get<std::int64_t>("integer") == -3);
  CHECK(read.get<float>("infinite") == infinity);
  CHECK(std::bit_cast<std::uint32_t>(read.get<float>("zero")) == 0x80000000);
  CHECK(read.get<bool>("flag"));
  CHECK(read.get<std::string>("text") == "SAME");
  CHECK(read.get<DType>("dtype") == DType::uint8);
  CHECK(to_string(read.get<PartialShape>("shape")) == "[?,2]");
  CHECK_SAME(read.get<Tensor>("tensor"), noise({2}));
  CHECK(read.get<FunctionName>("f").name == "body");
  CHECK(read.get<Ints>("ints") == Ints{1, 2});
  CHECK(read.get<Ints>("no_ints").empty());
}

TEST_CASE("a string that is repeated to fill a constant cannot exceed the memory budget or 2 GiB") {
  const auto decode = [](std::int64_t count) {
    schema::Tensor encoded;
    encode_type({DType::string, {count}}, encoded);
    encoded.add_strings(std::string(100'000, 'x'));
    return decode_tensor(encoded);
  };
  const auto budget = std::make_shared<MemoryBudget>(1 << 20);
  const MemoryBudget::Scope charged(budget);
  CHECK(decode(3).values<std::string>()[2].size() == 100'000);
  CHECK_ERROR(decode(100), resource_exhausted, "memory limit");
  CHECK_ERROR(decode(30'000), invalid_argument, "exceeds 2 GiB");
}

TEST_CASE("a function that reads ahead of itself is refused") {
  Graph graph;
  graph.add({"loop", "Neg", {{0, 0}}});
  CHECK_ERROR(decode_module(encode_module({{{"f", graph}}})), invalid_argument,
              "before it is defined");
}

}  // namespace
}  // namespace troupe::test
