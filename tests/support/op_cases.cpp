#include "tests/support/op_cases.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "messages/dtypes.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using Json = nlohmann::json;

constexpr double tolerance = 2e-6;

DType dtype_named(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(DType::uint64); ++number) {
    if (to_string(static_cast<DType>(number)) == name) return static_cast<DType>(number);
  }
  fail(Code::not_found, "no dtype is called {}", name);
}

std::vector<Tensor> read_tensors(const Json& list) {
  std::vector<Tensor> tensors;
  for (const Json& json : list) {
    tensors.push_back(visit_arithmetic(dtype_named(json["dtype"]), [&]<class T>(T) {
      std::vector<T> values;
      for (const Json& value : json["values"]) {
        // JSON has no infinity and no NaN.
        values.push_back(value.is_string() ? static_cast<T>(std::stod(value.get<std::string>()))
                                           : value.get<T>());
      }
      return Tensor::from(values, Shape(json["shape"].get<Ints>()));
    }));
  }
  return tensors;
}

Attribute read_attribute(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<float>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) return json.get<Ints>();
  if (json.contains("dims")) return PartialShape{json["dims"].get<Ints>()};
  return static_cast<DType>(json["dtype"].get<int>());
}

std::vector<OpCase> read_cases() {
  std::vector<OpCase> cases;
  std::ifstream file(fixture("op_cases.jsonl"));
  for (std::string line; std::getline(file, line);) {
    const Json json = Json::parse(line);
    OpCase& entry =
        cases.emplace_back(OpCase{.line = static_cast<int>(cases.size()) + 1,
                                  .op = json["op"],
                                  .inputs = read_tensors(json["inputs"]),
                                  .outputs = read_tensors(json.value("outputs", Json())),
                                  .error = json.value("error", "")});
    for (const auto& [name, value] : json["attributes"].items()) {
      entry.attributes.set(name, read_attribute(value));
    }
  }
  return cases;
}

Graph graph_of(const OpCase& op_case, Constants constants) {
  Graph graph;
  GraphNode node{"op", op_case.op, {}, op_case.attributes};
  bool has_float = false;
  for (const Tensor& input : op_case.inputs) {
    const bool is_first_float = is_floating(input.dtype()) && !std::exchange(has_float, true);
    const bool is_constant =
        constants == Constants::all || (constants != Constants::none && !is_first_float);
    const Value parameter = graph.add_parameter("input");
    node.inputs.push_back(is_constant ? graph.add_constant("input", input) : parameter);
  }
  const int position = graph.add(node).node;
  const auto outputs = std::max<std::size_t>(op_case.outputs.size(), 1);
  for (int i = 0; std::cmp_less(i, outputs); ++i) graph.results.push_back({position, i});
  return graph;
}

}  // namespace

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> cases = read_cases();
  return cases;
}

void check_op_case(GraphRunner& runner, const OpCase& op_case, Constants constants) {
  INFO(op_case.op, " on line ", op_case.line, ", constants ", static_cast<int>(constants));
  std::vector<Tensor> outputs;
  const std::string error =
      error_of([&] { outputs = runner.call(graph_of(op_case, constants), op_case.inputs); });
  INFO(error);
  CHECK(error.starts_with(op_case.error.empty() ? "no error" : op_case.error));
  for (std::size_t i = 0; i < std::min(outputs.size(), op_case.outputs.size()); ++i) {
    CHECK_CLOSE(outputs[i], op_case.outputs[i], tolerance);
  }
}

}  // namespace troupe::test
