#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tensorflow/c/c_api_experimental.h"

namespace troupe::test {
namespace {

struct FunctionsFixture {
  /// Checks the status, and that its message has `words`.
  void check_failed(TF_Code code, std::string_view words) const {
    const std::string message = TF_Message(status);
    INFO(message);
    CHECK(TF_GetCode(status) == code);
    CHECK(message.find(words) != std::string::npos);
  }

  TF_Operation* add_node(const char* op, const char* name) const {
    TF_Operation* added = TF_FinishOperation(TF_NewOperation(graph, op, name), status);
    REQUIRE(added != nullptr);
    return added;
  }

  std::unique_ptr<TF_Status, void (*)(TF_Status*)> owned_status{TF_NewStatus(), TF_DeleteStatus};
  std::unique_ptr<TF_Graph, void (*)(TF_Graph*)> owned_graph{TF_NewGraph(), TF_DeleteGraph};
  TF_Status* status = owned_status.get();
  TF_Graph* graph = owned_graph.get();
};

/// The contents of each field 1 of a message whose fields are all delimited.
std::vector<std::string_view> first_fields(std::string_view message) {
  std::vector<std::string_view> fields;
  while (message.starts_with('\x0a')) {
    std::size_t size = 0;
    std::size_t used = 1;
    for (bool has_more = true; has_more; ++used) {
      size |= (message.at(used) & 0x7FU) << (7 * (used - 1));
      has_more = (message[used] & 0x80U) != 0;
    }
    fields.push_back(message.substr(used, size));
    message = message.substr(used + size);
  }
  return fields;
}

/// The ops of an OpList or of a KernelList, which it deletes.
std::vector<std::string> listed_ops(TF_Buffer* list) {
  std::vector<std::string> names;
  for (const auto entry : first_fields({static_cast<const char*>(list->data), list->length})) {
    names.emplace_back(first_fields(entry).at(0));
  }
  TF_DeleteBuffer(list);
  return names;
}

TEST_CASE_FIXTURE(FunctionsFixture, "gradients and loops are refused by name, with null outputs") {
  TF_Output output{add_node("NoOp", "x"), 0};
  std::array dy{output, output};
  TF_AddGradients(graph, &output, 1, &output, 1, nullptr, status, dy.data());
  check_failed(TF_UNIMPLEMENTED, "TF_AddGradients ");
  CHECK(dy[0].oper == nullptr);
  CHECK(dy[1].oper == output.oper);
  TF_AddGradientsWithPrefix(graph, "p", &output, 1, &output, 1, nullptr, status, &dy[1]);
  check_failed(TF_UNIMPLEMENTED, "TF_AddGradientsWithPrefix");
  CHECK(dy[1].oper == nullptr);

  const TF_WhileParams loop = TF_NewWhile(graph, &output, 1, status);
  check_failed(TF_UNIMPLEMENTED, "TF_NewWhile");
  CHECK(loop.body_graph == nullptr);
  TF_FinishWhile(&loop, status, &output);
  check_failed(TF_UNIMPLEMENTED, "TF_FinishWhile");
  TF_AbortWhile(&loop);
}

TEST_CASE_FIXTURE(FunctionsFixture, "partial runs and libraries are refused by name") {
  const char* handle = "stale";
  TF_SessionPRunSetup(nullptr, nullptr, 0, nullptr, 0, nullptr, 0, &handle, status);
  check_failed(TF_UNIMPLEMENTED, "TF_SessionPRunSetup");
  CHECK(handle == nullptr);
  const TF_Output fetch{};
  auto* value = reinterpret_cast<TF_Tensor*>(&handle);
  TF_SessionPRun(nullptr, handle, nullptr, nullptr, 0, &fetch, &value, 1, nullptr, 0, status);
  check_failed(TF_UNIMPLEMENTED, "TF_SessionPRun ");
  CHECK(value == nullptr);
  TF_DeletePRunHandle(handle);

  CHECK(TF_LoadLibrary("ops.so", status) == nullptr);
  check_failed(TF_UNIMPLEMENTED, "TF_LoadLibrary");
  CHECK(TF_GetOpList(nullptr).length == 0);
  TF_DeleteLibraryHandle(nullptr);
  CHECK(TF_LoadPluggableDeviceLibrary("device.so", status) == nullptr);
  check_failed(TF_UNIMPLEMENTED, "TF_LoadPluggableDeviceLibrary");
  TF_DeletePluggableDeviceLibraryHandle(nullptr);
}

TEST_CASE_FIXTURE(FunctionsFixture, "a body that TensorFlow does not check is refused") {
  const auto check_body = [&](const TF_Graph* owner, std::vector<const TF_Operation*> body,
                              int count) {
    CHECK(TF_GraphToFunction(owner, "f", 0, count, body.data(), 0, nullptr, 0, nullptr, nullptr,
                             nullptr, nullptr, status) == nullptr);
  };
  const TF_Operation* operation = add_node("NoOp", "x");
  check_body(graph, {operation, operation}, 2);
  check_failed(TF_INVALID_ARGUMENT, "'x' is listed twice");
  check_body(graph, {nullptr}, 1);
  check_failed(TF_INVALID_ARGUMENT, "null");
  check_body(graph, {operation}, -2);
  check_failed(TF_INVALID_ARGUMENT, "-2 operations");
  const FunctionsFixture other;
  check_body(other.graph, {operation}, 1);
  check_failed(TF_INVALID_ARGUMENT, "another graph");
}

TEST_CASE_FIXTURE(FunctionsFixture, "an op that only TensorFlow has cannot be described") {
  TF_Buffer op_def{};
  TF_GraphGetOpDef(graph, "TensorSliceDataset", &op_def, status);
  check_failed(TF_UNIMPLEMENTED, "TensorSliceDataset");
  CHECK(op_def.data == nullptr);
}

TEST_CASE_FIXTURE(FunctionsFixture, "the lists of ops and kernels have what a session can run") {
  const std::vector<std::string> ops = listed_ops(TF_GetAllOpList());
  CHECK(std::ranges::is_sorted(ops));
  CHECK(std::ranges::none_of(ops, [](const std::string& op) { return op.starts_with('_'); }));
  for (const char* op : {"Abs", "Placeholder", "ReadFile", "SaveV2", "ZerosLike"}) {
    CHECK(std::ranges::count(ops, op) == 1);
    CHECK(listed_ops(TF_GetRegisteredKernelsForOp(op, status)) == std::vector<std::string>{op});
  }
  CHECK(listed_ops(TF_GetAllRegisteredKernels(status)) == ops);
}

}  // namespace
}  // namespace troupe::test
