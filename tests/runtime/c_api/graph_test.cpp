#include <doctest/doctest.h>

#include <array>
#include <memory>
#include <string>
#include <thread>

#include "tests/runtime/c_api/graph_bytes.hpp"

namespace {

using namespace troupe::test;

struct GraphFixture {
  TF_Code import(const std::string& graph_def) const {
    const TF_Buffer buffer{graph_def.data(), graph_def.size(), nullptr};
    TF_GraphImportGraphDef(graph.get(), &buffer, options.get(), status.get());
    return TF_GetCode(status.get());
  }

  TF_Code finish(TF_OperationDescription* description) const {
    TF_FinishOperation(description, status.get());
    return TF_GetCode(status.get());
  }

  TF_Operation* find(const char* name) const { return TF_GraphOperationByName(graph.get(), name); }

  std::string definition() const {
    const std::unique_ptr<TF_Buffer, void (*)(TF_Buffer*)> buffer(TF_NewBuffer(), TF_DeleteBuffer);
    TF_GraphToGraphDef(graph.get(), buffer.get(), status.get());
    return {static_cast<const char*>(buffer->data), buffer->length};
  }

  std::shared_ptr<TF_Status> status{TF_NewStatus(), TF_DeleteStatus};
  std::shared_ptr<TF_Graph> graph{TF_NewGraph(), TF_DeleteGraph};
  std::shared_ptr<TF_ImportGraphDefOptions> options{TF_NewImportGraphDefOptions(),
                                                    TF_DeleteImportGraphDefOptions};
  std::string placeholder = node_def("x", "Placeholder", dtype_field("dtype", TF_FLOAT));
};

}  // namespace

TEST_CASE_FIXTURE(GraphFixture, "an import that fails leaves no node, function or version behind") {
  REQUIRE(import(node_def("first", "NoOp") + bytes_field(4, "\x08\x63")) == TF_OK);
  const std::string before = definition();
  const std::string library = bytes_field(2, bytes_field(1, bytes_field(1, bytes_field(1, "f"))));
  TF_ImportGraphDefOptionsAddControlDependency(options.get(), find("first"));
  CHECK(import(library + node_def("call", "f") + node_def("last", "Unknown")) == TF_NOT_FOUND);
  CHECK(definition() == before);
  CHECK(TF_OperationNumControlOutputs(find("first")) == 0);
  CHECK(import(node_def("call", "f")) == TF_NOT_FOUND);
  CHECK(import(library + node_def("call", "f")) == TF_OK);
}

TEST_CASE_FIXTURE(GraphFixture, "a prefix cannot give two nodes one name") {
  TF_ImportGraphDefOptionsSetPrefix(options.get(), "p");
  REQUIRE(import(placeholder) == TF_OK);
  CHECK(import(placeholder) == TF_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(GraphFixture,
                  "an import leaves the dtypes that a kernel lacks for a run to refuse") {
  const std::string text = node_def("text", "Placeholder", dtype_field("dtype", TF_STRING));
  REQUIRE(import(text + node_def("y", "Sqrt", bytes_field(3, "text"))) == TF_OK);
  CHECK(TF_OperationOutputType({find("y"), 0}) == TF_STRING);
}

TEST_CASE_FIXTURE(GraphFixture, "an op that only TensorFlow has has no names for its arguments") {
  REQUIRE(import(node_def("reader", "WholeFileReaderV2")) == TF_OK);
  CHECK(TF_OperationOutputType({find("reader"), 0}) == TF_RESOURCE);
  CHECK(TF_OperationOutputListLength(find("reader"), "reader_handle", status.get()) == -1);
  CHECK(TF_GetCode(status.get()) == TF_UNIMPLEMENTED);
  CHECK(std::string(TF_Message(status.get())).find("WholeFileReaderV2") != std::string::npos);
}

TEST_CASE_FIXTURE(GraphFixture, "Troupe's internal ops are not a graph's to use") {
  CHECK(import(node_def("read", "_ReadFile")) == TF_NOT_FOUND);
  CHECK(finish(TF_NewOperation(graph.get(), "_ReadFile", "read")) == TF_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(GraphFixture,
                  "a built operation's name cannot read as an input of another kind") {
  CHECK(finish(TF_NewOperation(graph.get(), "NoOp", "x:1")) == TF_INVALID_ARGUMENT);
  CHECK(finish(TF_NewOperation(graph.get(), "NoOp", "^x")) == TF_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(GraphFixture, "operations that are null or of another graph are refused") {
  const GraphFixture other;
  REQUIRE(other.import(placeholder) == TF_OK);
  for (TF_Operation* stranger : {other.find("x"), other.find("nothing")}) {
    TF_OperationDescription* description = TF_NewOperation(graph.get(), "Neg", "y");
    TF_AddInput(description, {stranger, 0});
    CHECK(finish(description) == TF_INVALID_ARGUMENT);
    for (const auto refer : {TF_AddControlInput, TF_ColocateWith}) {
      description = TF_NewOperation(graph.get(), "NoOp", "y");
      refer(description, stranger);
      CHECK(finish(description) == TF_INVALID_ARGUMENT);
    }
    TF_ImportGraphDefOptionsAddInputMapping(options.get(), "x", 0, {stranger, 0});
    CHECK(import(placeholder) == TF_INVALID_ARGUMENT);
  }
}

TEST_CASE_FIXTURE(GraphFixture, "a setter's error is reported when the operation is finished") {
  TF_OperationDescription* description = TF_NewOperation(graph.get(), "NoOp", "y");
  TF_SetAttrIntList(description, "_list", nullptr, 2);
  CHECK(finish(description) == TF_INVALID_ARGUMENT);
  CHECK(find("y") == nullptr);
}

TEST_CASE_FIXTURE(GraphFixture, "a getter works whatever error its status still holds") {
  REQUIRE(import(placeholder) == TF_OK);
  TF_SetStatus(status.get(), TF_ABORTED, "earlier");
  CHECK(TF_OperationGetAttrMetadata(find("x"), "dtype", status.get()).type == TF_ATTR_TYPE);
  CHECK(TF_GetCode(status.get()) == TF_OK);
}

TEST_CASE_FIXTURE(GraphFixture, "an import's results own the names of the missing mappings") {
  REQUIRE(import(placeholder) == TF_OK);
  TF_ImportGraphDefOptionsAddInputMapping(options.get(), "absent", 2, {find("x"), 0});
  const TF_Buffer empty{};
  const std::shared_ptr<TF_ImportGraphDefResults> results(
      TF_GraphImportGraphDefWithResults(graph.get(), &empty, options.get(), status.get()),
      TF_DeleteImportGraphDefResults);
  options.reset();
  int count = 0;
  const char** names = nullptr;
  int* indices = nullptr;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results.get(), &count, &names, &indices);
  REQUIRE(count == 1);
  CHECK(std::string(names[0]) == "absent");
  CHECK(indices[0] == 2);
}

TEST_CASE_FIXTURE(GraphFixture, "a chain of 100,000 nodes is imported from its end") {
  std::string chain;
  for (int i = 100'000; i > 0; --i) {
    chain +=
        node_def(std::to_string(i), "Neg", bytes_field(3, i > 1 ? std::to_string(i - 1) : "x"));
  }
  REQUIRE(import(chain + placeholder) == TF_OK);
  CHECK(TF_OperationOutputType({find("100000"), 0}) == TF_FLOAT);
}

TEST_CASE_FIXTURE(GraphFixture, "threads build and read one graph at once") {
  REQUIRE(import(placeholder) == TF_OK);
  const TF_Output x{find("x"), 0};
  {
    std::array<std::jthread, 4> threads;
    for (std::size_t thread = 0; thread < threads.size(); ++thread) {
      threads.at(thread) = std::jthread([&, thread] {
        for (int i = 0; i < 200; ++i) {
          const std::string name = std::to_string(thread) + "/" + std::to_string(i);
          TF_OperationDescription* description = TF_NewOperation(graph.get(), "Neg", name.c_str());
          TF_AddInput(description, x);
          TF_FinishOperation(description, nullptr);
          TF_OperationOutputNumConsumers(x);
        }
      });
    }
  }
  CHECK(TF_OperationOutputNumConsumers(x) == 800);
}
