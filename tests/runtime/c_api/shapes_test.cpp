#include "tests/runtime/c_api/client.hpp"
#include "tests/runtime/c_api/graph_bytes.hpp"

namespace troupe::test {
namespace {

struct ShapeClient : Client {
  void import(const std::string& graph_def) const {
    const TF_Buffer buffer{graph_def.data(), graph_def.size(), nullptr};
    const Owned<TF_ImportGraphDefOptions> options(TF_NewImportGraphDefOptions());
    TF_GraphImportGraphDef(graph.get(), &buffer, options.get(), status.get());
    REQUIRE_MESSAGE(code() == TF_OK, message());
  }

  TF_Output output(const std::string& name) const {
    return {TF_GraphOperationByName(graph.get(), name.c_str()), 0};
  }
  int rank(TF_Output tensor) const {
    return TF_GraphGetTensorNumDims(graph.get(), tensor, status.get());
  }
  Owned<TF_Tensor> value(TF_Output tensor) const {
    TF_Tensor* result = nullptr;
    TF_TryEvaluateConstant(graph.get(), tensor, &result, status.get());
    return Owned<TF_Tensor>(result);
  }
};

TEST_CASE_FIXTURE(ShapeClient, "the end of a long imported chain has a shape and a value") {
  constexpr int length = 50'000;
  add_constant("n0", filled({2}, 3));
  const Owned<TF_Buffer> start(TF_NewBuffer());
  TF_GraphToGraphDef(graph.get(), start.get(), status.get());
  std::string chain(static_cast<const char*>(start->data), start->length);
  for (int i = 1; i <= length; ++i) {
    const std::string input = bytes_field(3, "n" + std::to_string(i - 1));
    chain += node_def("n" + std::to_string(i), "Identity", input + dtype_field("T", TF_FLOAT));
  }
  graph.reset(TF_NewGraph());
  import(chain);
  const TF_Output last = output("n" + std::to_string(length));
  CHECK(rank(last) == 1);
  CHECK(floats_of(value(last))[1] == 3);
}

TEST_CASE_FIXTURE(ShapeClient, "an imported operation whose inputs do not fit has no known shape") {
  add_constant("vector", filled({2}, 1));
  const Owned<TF_Buffer> start(TF_NewBuffer());
  TF_GraphToGraphDef(graph.get(), start.get(), status.get());
  graph.reset(TF_NewGraph());
  const std::string input = bytes_field(3, "vector");
  import(std::string(static_cast<const char*>(start->data), start->length) +
         node_def("product", "MatMul", input + input + dtype_field("T", TF_FLOAT)));
  CHECK(rank(output("product")) == -1);
  CHECK(code() == TF_OK);
  CHECK(value(output("product")) == nullptr);
}

TEST_CASE_FIXTURE(ShapeClient, "inference ends for a function that calls itself twice") {
  const auto argument = [](const char* name) { return bytes_field(1, name) + "\x18\x01"; };
  const auto call = [](const char* name, const char* input) {
    return bytes_field(3, bytes_field(1, name) + bytes_field(2, "f") + bytes_field(3, input));
  };
  const std::string signature =
      bytes_field(1, "f") + bytes_field(2, argument("x")) + bytes_field(3, argument("y"));
  const std::string result = bytes_field(4, bytes_field(1, "y") + bytes_field(2, "second:y:0"));
  import(bytes_field(2, bytes_field(1, bytes_field(1, signature) + call("first", "x") +
                                           call("second", "first:y:0") + result)));
  CHECK(rank(add("f", "call", {add_constant("one", filled({}, 1))})) == -1);
  CHECK(code() == TF_OK);
}

TEST_CASE_FIXTURE(ShapeClient, "writing to an evaluated constant does not change the next one") {
  const TF_Output negated = add("Neg", "negated", {add_constant("two", filled({}, 2))});
  floats_of(value(negated))[0] = 7;
  CHECK(floats_of(value(negated))[0] == -2);
}

TEST_CASE_FIXTURE(ShapeClient, "questions about shapes refuse what is missing or out of range") {
  const TF_Output x = add_constant("x", filled({2}, 1));
  for (const TF_Output tensor : {TF_Output{x.oper, 1}, TF_Output{x.oper, -1}, TF_Output{}}) {
    CHECK(rank(tensor) == -1);
    CHECK(code() == TF_INVALID_ARGUMENT);
    CHECK(value(tensor) == nullptr);
    CHECK(code() == TF_INVALID_ARGUMENT);
  }
  TF_GraphGetTensorShape(graph.get(), x, nullptr, 1, status.get());
  CHECK(code() == TF_INVALID_ARGUMENT);
  const std::int64_t size = -2;
  for (const int count : {1, -2}) {
    TF_GraphSetTensorShape(graph.get(), x, &size, count, status.get());
    CHECK(code() == TF_INVALID_ARGUMENT);
  }
}

}  // namespace
}  // namespace troupe::test
