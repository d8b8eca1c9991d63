#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <utility>

#include "tests/runtime/c_api/client.hpp"
#include "tests/runtime/c_api/eager_client.hpp"
#include "tests/runtime/c_api/graph_bytes.hpp"
#include "tests/support/fixture.hpp"

namespace troupe::test {
namespace {

/// The `troupe` program, which is killed with this object.
class TroupeProcess {
 public:
  explicit TroupeProcess(std::vector<std::string> words) {
    const char* program = secure_getenv("TROUPE");
    REQUIRE_MESSAGE(program != nullptr, "TROUPE must be the program's path");
    words.insert(words.begin(), program);
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    std::array<int, 2> ends{};
    REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
    output_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = posix_spawn(&pid_, program, &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    REQUIRE(error == 0);
  }
  TroupeProcess(const TroupeProcess&) = delete;
  TroupeProcess& operator=(const TroupeProcess&) = delete;
  ~TroupeProcess() {
    kill();
    close(output_);
  }

  /// Its output up to `end`, or until it exits.
  std::string read_until(char end) const {
    std::string text;
    pollfd readable{.fd = output_, .events = POLLIN};
    for (char next = 0; poll(&readable, 1, 60000) == 1 && read(output_, &next, 1) == 1;) {
      if (next == end) break;
      text += next;
    }
    return text;
  }

  void kill() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

 private:
  pid_t pid_ = 0;
  int output_ = -1;
};

struct LoopbackNode : TroupeProcess {
  explicit LoopbackNode(const std::string& flag = "--threads=1")
      : TroupeProcess({"node", "--quiet", flag}), address(read_until('\n')) {
    address.erase(0, address.rfind(' ') + 1);
  }
  std::string address;
};

/// This process is task 0 of the job "worker". Its address is one that nothing can be dialled at.
std::string server_def(std::map<char, std::string> tasks, const std::string& own_job = "worker") {
  tasks[0] = "unused";
  std::string job = bytes_field(1, "worker");
  for (const auto& [index, address] : tasks) {
    job += bytes_field(2, std::string{'\x08', index} + bytes_field(2, address));
  }
  return bytes_field(1, bytes_field(1, job)) + bytes_field(2, own_job);
}

TF_Code set_server(const EagerClient& client, const std::string& server, int timeout_ms = 30000) {
  TFE_ContextSetServerDefWithTimeout(client.context(), 0, server.data(), server.size(), timeout_ms,
                                     client.status(), false);
  return client.code();
}

TF_Code update_server(const EagerClient& client, const std::string& server) {
  TFE_ContextUpdateServerDef(client.context(), 0, server.data(), server.size(), client.status());
  return client.code();
}

std::string worker_task(int index) {
  return "/job:worker/replica:0/task:" + std::to_string(index);
}

std::string worker_cpu(int index) {
  return worker_task(index) + "/device:CPU:0";
}

std::vector<std::string> listed_cpus(const EagerClient& client) {
  TF_DeviceList* list = TFE_ContextListDevices(client.context(), client.status());
  std::vector<std::string> names;
  for (int i = 0; i < TF_DeviceListCount(list); ++i) {
    const std::string name = TF_DeviceListName(list, i, client.status());
    if (name.ends_with("CPU:0")) names.push_back(name);
  }
  TF_DeleteDeviceList(list);
  return names;
}

TEST_CASE("Ops, copies and variables go to the tasks of a ServerDef") {
  const LoopbackNode one;
  const LoopbackNode two;
  for (const bool is_async : {false, true}) {
    CAPTURE(is_async);
    const EagerClient client(is_async);
    REQUIRE(set_server(client, server_def({{1, one.address}, {2, two.address}})) == TF_OK);
    CHECK(listed_cpus(client) == std::vector{worker_cpu(0), worker_cpu(1), worker_cpu(2)});

    auto x = client.floats({1, 2});
    for (const int task : {1, 2, 0}) {
      x = client.run("AddV2", {x, x}, worker_cpu(task));
      CHECK(TFE_TensorHandleDataType(x.get()) == TF_FLOAT);
      CHECK(client.device_of(x) == worker_cpu(task));
    }
    for (const int task : {2, 0, 1}) {
      x = EagerClient::own(TFE_TensorHandleCopyToDevice(x.get(), client.context(),
                                                        worker_cpu(task).c_str(), client.status()));
      CHECK(client.device_of(x) == worker_cpu(task));
    }
    CHECK(TFE_TensorHandleDim(x.get(), 0, client.status()) == 2);
    CHECK(client.values(x) == std::vector<float>{8, 16});

    const auto variable = client.variable(x, worker_cpu(2));
    client.run("AssignAddVariableOp", {variable, client.floats({1, 1})});
    CHECK(client.device_of(variable) == worker_cpu(2));
    CHECK(client.values(client.read(variable)) == std::vector<float>{9, 17});

    const EagerClient other;
    CHECK(other.values(other.run("Neg", {x})) == std::vector<float>{-8, -16});
    client.run("Neg", {x}, worker_cpu(3));
    CHECK(client.code() == TF_INVALID_ARGUMENT);
  }
}

/// Adds a function, "Calls" and the op's name, which passes its inputs to that op.
void add_file_function(const EagerClient& client, const std::string& op) {
  const Client builder;
  const bool saves = op == "SaveV2";
  std::vector<TF_Output> inputs;
  for (int i = 0; i < (saves ? 4 : 1); ++i) {
    inputs.push_back(builder.placeholder("input_" + std::to_string(i), TF_STRING));
  }
  const TF_Output output =
      builder.add(op.c_str(), "op", {inputs.begin(), inputs.end() - saves}, [&](auto* node) {
        if (saves) TF_AddInputList(node, &inputs.back(), 1);
      });
  TF_Function* function = TF_GraphToFunction(builder.graph.get(), ("Calls" + op).c_str(), 0, -1,
                                             nullptr, inputs.size(), inputs.data(), !saves, &output,
                                             nullptr, nullptr, nullptr, client.status());
  REQUIRE(client.message() == "");
  TFE_ContextAddFunction(client.context(), function, client.status());
  TF_DeleteFunction(function);
}

TEST_CASE("A node neither reads nor writes files for a program") {
  const LoopbackNode node;
  const EagerClient client;
  REQUIRE(set_server(client, server_def({{1, node.address}})) == TF_OK);
  const auto text = [&](const std::string& value, int rank) {
    return EagerClient::own(TFE_NewTensorHandle(strings({&value, 1}, rank).get(), client.status()));
  };
  const Scratch folder;
  const std::array<std::string, 4> words{folder / "c", folder / "c.index", "x", ""};
  const std::vector saved{text(words[0], 0), text(words[2], 1), text(words[3], 1),
                          text(words[2], 0)};
  const std::vector read{text(words[1], 0)};
  add_file_function(client, "SaveV2");
  add_file_function(client, "ReadFile");
  const auto run_on = [&](int task, const std::string& op, const auto& inputs) {
    for (const std::string& name : {op, "Calls" + op}) {
      CAPTURE(name);
      const EagerClient::Op call = client.op(name.c_str(), inputs, worker_cpu(task));
      const TF_DataType dtype = TF_STRING;
      if (name == "SaveV2") TFE_OpSetAttrTypeList(call.get(), "dtypes", &dtype, 1);
      client.execute(call);
      CHECK(client.code() == (task == 0 ? TF_OK : TF_NOT_FOUND));
      CHECK((client.message().find(op) == std::string::npos) == (task == 0));
    }
  };
  run_on(1, "SaveV2", saved);
  CHECK(std::filesystem::is_empty(folder / ""));
  run_on(0, "SaveV2", saved);
  run_on(1, "ReadFile", read);
  run_on(0, "ReadFile", read);
}

/// Adds a function from floats to floats whose one node applies `op` on `device`.
void add_placed_function(const EagerClient& client, const std::string& name, const std::string& op,
                         const std::string& device) {
  const auto argument = [](const char* word) { return bytes_field(1, word) + "\x18\x01"; };
  const std::string function = bytes_field(1, bytes_field(1, name) + bytes_field(2, argument("x")) +
                                                  bytes_field(3, argument("y"))) +
                               bytes_field(3, bytes_field(1, "y") + bytes_field(2, op) +
                                                  bytes_field(3, "x") + bytes_field(4, device)) +
                               bytes_field(4, bytes_field(1, "y") + bytes_field(2, "y:y:0"));
  TFE_ContextAddFunctionDef(client.context(), function.data(), function.size(), client.status());
  REQUIRE(client.message() == "");
}

TEST_CASE("The nodes of a function run on the devices that they name") {
  const LoopbackNode node;
  for (const bool is_async : {false, true}) {
    CAPTURE(is_async);
    const EagerClient client(is_async);
    add_placed_function(client, "there", "Neg", worker_cpu(1));
    add_placed_function(client, "here", "Neg", worker_cpu(0));
    add_placed_function(client, "any_task", "Neg", "/device:CPU:0");
    add_placed_function(client, "caller", "any_task", worker_cpu(1));
    add_placed_function(client, "unplaced", "Neg", "");
    add_placed_function(client, "placed_caller", "unplaced", worker_cpu(1));
    const auto device_of_call = [&](const char* name, const std::string& device = {}) {
      const auto result = client.run(name, {client.floats({2})}, device);
      CHECK(client.values(result) == std::vector<float>{-2});
      return client.device_of(result);
    };
    client.run("there", {client.floats({2})});
    CHECK(client.code() == TF_INVALID_ARGUMENT);
    TFE_ContextSetSoftDevicePlacement(client.context(), 1, client.status());
    CHECK(device_of_call("there").starts_with("/job:localhost/"));

    REQUIRE(set_server(client, server_def({{1, node.address}})) == TF_OK);
    CHECK(device_of_call("there") == worker_cpu(1));
    CHECK(device_of_call("here", worker_cpu(1)) == worker_cpu(0));
    CHECK(device_of_call("any_task", worker_cpu(1)) == worker_cpu(1));
    CHECK(device_of_call("caller") == worker_cpu(1));
    CHECK(device_of_call("placed_caller").starts_with(worker_task(1)));
  }
}

TEST_CASE("An update replaces a lost task, and the other tasks keep their tensors") {
  const LoopbackNode kept;
  LoopbackNode lost;
  const LoopbackNode spare;
  const EagerClient client;
  const auto is_alive = [&](int task) {
    return TFE_ContextCheckAlive(client.context(), worker_task(task).c_str(), client.status());
  };
  const std::string server = server_def({{1, kept.address}, {2, lost.address}});
  CHECK(update_server(client, server) == TF_INVALID_ARGUMENT);
  REQUIRE(set_server(client, server) == TF_OK);
  const auto x = client.run("Neg", {client.floats({1})}, worker_cpu(1));
  CHECK((is_alive(0) && is_alive(1) && is_alive(2)));

  lost.kill();
  client.run("Neg", {x}, worker_cpu(2));
  CHECK(client.code() == TF_UNAVAILABLE);
  CHECK(!is_alive(2));
  CHECK(client.code() == TF_OK);
  REQUIRE(update_server(client, server_def({{1, kept.address}, {2, spare.address}})) == TF_OK);
  CHECK(client.values(client.run("Neg", {x}, worker_cpu(2))) == std::vector<float>{1});

  REQUIRE(update_server(client, server_def({{2, spare.address}})) == TF_OK);
  CHECK(listed_cpus(client) == std::vector{worker_cpu(0), worker_cpu(2)});
  CHECK(client.values(x).empty());
  CHECK(!is_alive(1));
  CHECK(client.code() == TF_INVALID_ARGUMENT);
}

TEST_CASE("A ServerDef that cannot be used leaves the context without a cluster") {
  const LoopbackNode alive;
  LoopbackNode dead;
  dead.kill();
  const EagerClient client;
  const std::vector before = listed_cpus(client);
  CHECK(set_server(client, server_def({}, "chief")) == TF_INVALID_ARGUMENT);
  CHECK(set_server(client, server_def({{1, "no port"}})) == TF_INVALID_ARGUMENT);
  CHECK(set_server(client, server_def({{1, alive.address}, {2, dead.address}}), 1000) != TF_OK);
  CHECK(listed_cpus(client) == before);
  CHECK(client.values(client.run("Neg", {client.floats({1})})) == std::vector<float>{-1});
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment
TEST_CASE("TROUPE_TLS gives a context its credentials") {
  std::string folder = std::filesystem::temp_directory_path() / "troupe-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  TroupeProcess({"certs", folder + "/cluster", "node", "client"}).read_until('\0');
  const LoopbackNode node("--tls=" + folder + "/cluster/node.pem");
  const std::string server = server_def({{1, node.address}});
  CHECK(set_server(EagerClient(), server, 1000) != TF_OK);

  setenv("TROUPE_TLS", (folder + "/cluster/client.pem").c_str(), 1);
  const EagerClient client;
  unsetenv("TROUPE_TLS");
  CHECK(set_server(client, server) == TF_OK);
  CHECK(client.values(client.run("Neg", {client.floats({1})}, worker_cpu(1))) ==
        std::vector<float>{-1});
  std::filesystem::remove_all(folder);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace troupe::test
