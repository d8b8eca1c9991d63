#include <array>
#include <cstring>
#include <thread>

#include "tests/runtime/c_api/eager_client.hpp"

namespace troupe::test {
namespace {

void zero_resolved(const EagerClient& client, const EagerClient::Handle& handle) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle.get(), client.status());
  REQUIRE(tensor != nullptr);
  std::memset(TF_TensorData(tensor), 0, TF_TensorByteSize(tensor));
  TF_DeleteTensor(tensor);
}

TEST_CASE("Handles stay readable after their context, whose ops fail") {
  for (const bool is_async : {false, true}) {
    EagerClient client(is_async);
    const auto sum = client.run("Neg", {client.floats(std::vector<float>(1 << 20, 2))});
    const auto late = client.op("Neg", {sum});
    client.delete_context();
    CHECK(client.values(sum).at(0) == -2);
    CHECK(client.device_of(sum).starts_with("/job:localhost/replica:0/task:0/device:"));
    CHECK(client.execute(late) == nullptr);
    CHECK(client.code() == TF_CANCELLED);

    const EagerClient other;
    CHECK(other.values(other.run("Neg", {sum})).at(0) == 2);
  }
}

TEST_CASE("A variable is refused by another context, whose updates would race with its own") {
  const EagerClient owner;
  const EagerClient other;
  other.run("AssignAddVariableOp", {owner.variable(owner.floats({1})), other.floats({1})});
  CHECK(other.message() == "the resource belongs to another context");
}

TEST_CASE("Writing to a resolved tensor changes neither a variable nor a compiled constant") {
  const EagerClient client;
  const auto variable = client.variable(client.floats({1, 2}));
  zero_resolved(client, client.read(variable));
  zero_resolved(client, client.run("Identity", {client.read(variable)}));
  CHECK(client.values(client.read(variable)) == std::vector<float>{1, 2});

  for (int round = 0; round < 2; ++round) {
    const auto constant = client.op("Const", {});
    TF_Tensor* value = TFE_TensorHandleResolve(client.floats({3}).get(), client.status());
    TFE_OpSetAttrTensor(constant.get(), "value", value, client.status());
    TF_DeleteTensor(value);
    TFE_OpSetAttrType(constant.get(), "dtype", TF_FLOAT);
    const auto result = client.execute(constant);
    CHECK(client.values(result) == std::vector<float>{3});
    zero_resolved(client, result);
  }
}

TEST_CASE("A compiled op does not hold on to the program's memory") {
  const EagerClient client;
  bool is_freed = false;
  alignas(64) std::int32_t size = 2;
  const std::int64_t one = 1;
  TF_Tensor* tensor = TF_NewTensor(
      TF_INT32, &one, 1, &size, sizeof size,
      [](void*, std::size_t, void* flag) { *static_cast<bool*>(flag) = true; }, &is_freed);
  client.run("Reshape", {client.floats({1, 2}),
                         EagerClient::own(TFE_NewTensorHandle(tensor, client.status()))});
  CHECK(client.code() == TF_OK);
  TF_DeleteTensor(tensor);
  CHECK(is_freed);
}

TEST_CASE("A handle shares the program's memory only if that is aligned, as in TensorFlow") {
  const EagerClient client;
  for (const int offset : {0, 1}) {
    alignas(64) std::array<float, 2> memory{1, 1};
    TF_Tensor* tensor = TF_NewTensor(
        TF_FLOAT, nullptr, 0, &memory.at(offset), sizeof(float), [](void*, std::size_t, void*) {},
        nullptr);
    const auto handle = EagerClient::own(TFE_NewTensorHandle(tensor, client.status()));
    TF_DeleteTensor(tensor);
    memory.fill(2);
    CHECK(client.values(handle).at(0) == (offset == 0 ? 2 : 1));
  }
}

TEST_CASE("An async failure reaches the ops that depend on it, and no others") {
  const EagerClient client(true);
  const auto failed = client.run("AddV2", {client.floats({1, 2}), client.floats({1, 2, 3})});
  const auto dependent = client.run("Neg", {failed});
  const auto independent = client.run("Neg", {client.floats({1})});
  CHECK(client.values(independent) == std::vector<float>{-1});
  CHECK(TFE_TensorHandleDataType(dependent.get()) == TF_FLOAT);
  TFE_TensorHandleGetStatus(dependent.get(), client.status());
  CHECK(client.code() == TF_INVALID_ARGUMENT);
  TFE_ContextAsyncWait(client.context(), client.status());
  CHECK(client.code() == TF_INVALID_ARGUMENT);
}

TEST_CASE("A cancellation manager ends an op that waits") {
  const EagerClient client(true);
  const auto receive = client.op("Recv", {});
  const std::string host = "/job:localhost/replica:0/task:0/device:CPU:0";
  TFE_OpSetAttrType(receive.get(), "tensor_type", TF_FLOAT);
  TFE_OpSetAttrInt(receive.get(), "send_device_incarnation", 0);
  for (const char* name : {"tensor_name", "send_device", "recv_device"}) {
    TFE_OpSetAttrString(receive.get(), name, host.data(), host.size());
  }
  TFE_CancellationManager* manager = TFE_NewCancellationManager();
  TFE_OpSetCancellationManager(receive.get(), manager, client.status());
  const auto pending = client.execute(receive);
  REQUIRE(client.message() == "");
  TFE_CancellationManagerStartCancel(manager);
  TFE_DeleteCancellationManager(manager);
  CHECK(client.values(pending).empty());
  CHECK(client.code() == TF_CANCELLED);
}

TEST_CASE("One executor serves several contexts, and a new thread has no settings of an old one") {
  EagerClient first;
  const EagerClient second;
  TFE_Executor* executor = TFE_NewExecutor(true, true, 0);
  std::thread([&] {
    TFE_ContextSetExecutorForThread(first.context(), executor);
    TFE_ContextSetExecutorForThread(second.context(), executor);
    second.run("AddV2", {second.floats({1, 2}), second.floats({1, 2, 3})});
  }).join();
  CHECK(second.code() == TF_OK);
  first.delete_context();
  TFE_ExecutorWaitForAllPendingNodes(executor, second.status());
  CHECK(second.code() == TF_INVALID_ARGUMENT);
  TFE_DeleteExecutor(executor);
  std::thread([&] { second.run("Neg", {second.floats({1})}); }).join();
  CHECK(second.code() == TF_OK);
}

TEST_CASE("Arguments that crash TensorFlow's eager API are errors") {
  const EagerClient client;
  const auto x = client.floats({1});
  const auto check_refused = [&](const auto& result) {
    CHECK(!result);
    CHECK(client.code() == TF_INVALID_ARGUMENT);
  };
  check_refused(TFE_NewContext(nullptr, client.status()));
  check_refused(TFE_NewOp(nullptr, "Neg", client.status()));
  check_refused(TFE_NewOp(client.context(), nullptr, client.status()));
  check_refused(TFE_NewTensorHandle(nullptr, client.status()));
  check_refused(TFE_TensorHandleDim(x.get(), 1, client.status()) != -1);
  check_refused(TFE_OpGetFlatInput(client.op("Neg", {x}).get(), 1, client.status()));
  check_refused(TFE_ContextCheckAlive(client.context(), "/job:worker/task:0", client.status()));
  check_refused(client.run("Neg", {x, x}));
  const auto squeeze = client.op("Squeeze", {x});
  TFE_OpSetAttrIntList(squeeze.get(), "squeeze_dims", nullptr, -1);
  check_refused(client.execute(squeeze));
  const auto sum = client.op("AddN", {});
  TFE_OpAddInputList(sum.get(), nullptr, 0, client.status());
  check_refused(client.execute(sum));

  CHECK(client.values(client.variable(x)).empty());
  CHECK(client.code() == TF_UNIMPLEMENTED);
  TFE_ContextExportRunMetadata(client.context(), nullptr, client.status());
  CHECK(client.message() == "TFE_ContextExportRunMetadata is not implemented");
  CHECK(TFE_NewOp(client.context(), "_ReadFile", client.status()) == nullptr);
  CHECK(client.code() == TF_NOT_FOUND);
}

}  // namespace
}  // namespace troupe::test
