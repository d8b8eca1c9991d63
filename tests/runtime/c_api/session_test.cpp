#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <ctime>
#include <fstream>
#include <thread>

#include "tests/runtime/c_api/client.hpp"
#include "tests/runtime/c_api/eager_client.hpp"
#include "tests/runtime/c_api/graph_bytes.hpp"
#include "tests/support/fixture.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

struct SessionWithVariable : Client {
  TF_Output x = placeholder("x");
  TF_Output variable = add("VariableV2", "variable", {}, [](TF_OperationDescription* node) {
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    TF_SetAttrShape(node, "shape", nullptr, -1);
  });
  TF_Output assign = add("Assign", "assign", {variable, x});

  /// So many products of `x` with itself.
  TF_Output power(int count) {
    TF_Output product = x;
    for (int i = 0; i < count; ++i) {
      product = add("MatMul", "power_" + std::to_string(++products), {product, x});
    }
    return product;
  }

  int products = 0;
};

TEST_CASE_FIXTURE(Client, "a session refuses a function with attribute placeholders by name") {
  const auto argument = [](const char* name) { return bytes_field(1, name) + "\x18\x01"; };
  const std::string alpha = bytes_field(1, "alpha") + bytes_field(2, bytes_field(9, "slope"));
  const std::string definition =
      bytes_field(1, bytes_field(1, "leaky") + bytes_field(2, argument("x")) +
                         bytes_field(3, argument("y"))) +
      bytes_field(3, bytes_field(1, "y") + bytes_field(2, "LeakyRelu") + bytes_field(3, "x") +
                         bytes_field(5, alpha)) +
      bytes_field(4, bytes_field(1, "y") + bytes_field(2, "y:activations:0"));
  TF_Function* function =
      TF_FunctionImportFunctionDef(definition.data(), definition.size(), status.get());
  TF_GraphCopyFunction(graph.get(), function, nullptr, status.get());
  TF_DeleteFunction(function);
  const TF_Output call = add("leaky", "call", {add_constant("x", filled({}, -1))});
  CHECK(run(open(), {}, {call}).empty());
  CHECK(code() == TF_UNIMPLEMENTED);
  CHECK(message().find("placeholder 'slope'") != std::string::npos);
}

TEST_CASE_FIXTURE(SessionWithVariable,
                  "a program's writes to its tensors change nothing in the session") {
  const TF_Output constant = add_constant("constant", filled({1000}, 3));
  const TF_Output folded = add("Square", "folded", {constant});
  const auto session = open();
  const Owned<TF_Tensor> feed = filled({1000}, 1);
  REQUIRE(run(session, {{x, feed.get()}}, {}, {assign.oper}).empty());
  floats_of(feed)[0] = 100;
  for (int round = 0; round < 2; ++round) {
    const auto fetched = run(session, {}, {variable, constant, folded, folded});
    REQUIRE(fetched.size() == 4);
    for (int i = 0; const float expected : {1.0F, 3.0F, 9.0F, 9.0F}) {
      CHECK(std::exchange(floats_of(fetched[i++])[0], -1) == expected);
    }
  }
}

TEST_CASE_FIXTURE(SessionWithVariable, "a feed is released by the time that it is deleted") {
  const TF_Output square = power(2);
  const auto session = open();
  std::vector<float> values(64 * 64);
  const std::array<std::int64_t, 2> dims{64, 64};
  std::atomic<int> releases = 0;
  for (int round = 1; round <= 200; ++round) {
    Owned<TF_Tensor> feed(TF_NewTensor(
        TF_FLOAT, dims.data(), 2, values.data(), values.size() * sizeof(float),
        [](void*, std::size_t, void* count) { ++*static_cast<std::atomic<int>*>(count); },
        &releases));
    REQUIRE(run(session, {{x, feed.get()}}, {square}).size() == 1);
    feed.reset();
    REQUIRE(releases == round);
  }
}

TEST_CASE_FIXTURE(SessionWithVariable,
                  "a run that times out or is closed ends, and changes no variable") {
  const TF_Output slow = power(2000);
  const Owned<TF_Tensor> large = filled({1024, 1024}, 0);
  // ConfigProto.operation_timeout_in_ms and RunOptions.timeout_in_ms, both 20.
  const bool is_for_session = [] {
    bool chosen = false;
    SUBCASE("for the session") {
      chosen = true;
    }
    SUBCASE("for the run") {}
    return chosen;
  }();
  const auto session = open(is_for_session ? "\x58\x14" : "");
  run(session, {{x, large.get()}}, {slow}, {assign.oper}, is_for_session ? "" : "\x10\x14");
  CHECK(code() == TF_DEADLINE_EXCEEDED);
  // This timeout is a minute.
  run(session, {}, {variable}, {}, "\x10\xe0\xd4\x03");
  CHECK(code() == TF_FAILED_PRECONDITION);

  const std::jthread closer([&] {
    std::this_thread::sleep_for(20ms);
    TF_CloseSession(session.get(), Owned<TF_Status>(TF_NewStatus()).get());
  });
  run(session, {{x, large.get()}}, {slow}, {}, "\x10\xe0\xd4\x03");
  CHECK(code() == TF_CANCELLED);
}

TEST_CASE_FIXTURE(SessionWithVariable, "deleting a session cancels the runs that are in progress") {
  const TF_Output slow = power(2000);
  const Owned<TF_Tensor> large = filled({1024, 1024}, 0);
  TF_Tensor* feed = large.get();
  Owned<TF_Session> session = open();
  std::jthread runner([&, running = session.get()] {
    TF_Tensor* fetched = nullptr;
    TF_SessionRun(running, nullptr, &x, &feed, 1, &slow, &fetched, 1, nullptr, 0, nullptr,
                  status.get());
  });
  // A run holds its feeds, so they cannot be moved once it has begun.
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (TF_TensorMaybeMove(feed) != nullptr && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
  session.reset();
  runner.join();
  CHECK(code() == TF_CANCELLED);
}

TEST_CASE_FIXTURE(SessionWithVariable, "a child of fork deletes its parent's session and context") {
  EagerClient eager;
  Owned<TF_Session> session = open();
  const Owned<TF_Tensor> feed = filled({}, 1);
  REQUIRE(run(session, {{x, feed.get()}}, {assign}).size() == 1);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    session.reset();
    eager.delete_context();
    _exit(0);
  }
  int ending = -1;
  REQUIRE(waitpid(child, &ending, 0) == child);
  CHECK(ending == 0);
  CHECK(floats_of(run(session, {}, {variable}).at(0))[0] == 1);
}

TEST_CASE_FIXTURE(SessionWithVariable,
                  "one thread for each op keeps a run on its caller's thread") {
  const TF_Output product = power(8);
  const auto session = open("\x10\x01");
  const Owned<TF_Tensor> feed = filled({512, 512}, 0);
  const auto seconds = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) * 1e-9);
  };
  const double process = seconds(CLOCK_PROCESS_CPUTIME_ID);
  const double thread = seconds(CLOCK_THREAD_CPUTIME_ID);
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < thread + 0.3) {
    REQUIRE(run(session, {{x, feed.get()}}, {product}).size() == 1);
  }
  CHECK(seconds(CLOCK_PROCESS_CPUTIME_ID) - process <
        1.3 * (seconds(CLOCK_THREAD_CPUTIME_ID) - thread));
}

TEST_CASE_FIXTURE(Client, "a random op goes on after its function has left the cache") {
  const TF_Output shape = add("Shape", "shape", {add_constant("like", filled({1}, 0))});
  const TF_Output draw = add("RandomUniform", "draw", {shape}, [](TF_OperationDescription* node) {
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    TF_SetAttrInt(node, "seed", 1);
  });
  const auto next = [&](const Owned<TF_Session>& session) {
    return floats_of(run(session, {}, {draw}).at(0))[0];
  };
  const auto calm = open();
  const auto busy = open();
  CHECK(next(busy) == next(calm));
  for (int i = 0; i < 300; ++i) {
    const TF_Output constant = add_constant("constant_" + std::to_string(i), filled({}, i));
    REQUIRE(floats_of(run(busy, {}, {constant}).at(0))[0] == i);
  }
  CHECK(next(busy) == next(calm));
}

TEST_CASE_FIXTURE(Client, "a frozen graph runs whatever devices it names") {
  std::ifstream file(fixture("formats/stripped.pb"));
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const TF_Buffer buffer{bytes.data(), bytes.size()};
  const Owned<TF_ImportGraphDefOptions> options(TF_NewImportGraphDefOptions());
  TF_GraphImportGraphDef(graph.get(), &buffer, options.get(), status.get());
  const auto named = [&](const char* name) {
    return TF_Output{TF_GraphOperationByName(graph.get(), name), 0};
  };
  const auto session = open();
  const Owned<TF_Tensor> x = filled({1, 2}, 1);
  CHECK(floats_of(run(session, {{named("x"), x.get()}}, {named("y")}).at(0))[0] == 3);
  const Owned<TF_Tensor> scale = filled({}, 2);
  const auto y = run(session, {{named("x"), x.get()}, {named("scale"), scale.get()}}, {named("y")});
  CHECK(floats_of(y.at(0))[0] == 6);
}

TEST_CASE_FIXTURE(SessionWithVariable, "what would crash TensorFlow is an error in a run") {
  const auto session = open();
  run(session, {{x, nullptr}}, {assign});
  CHECK(message() == "feed 0: the tensor is null");
  run(session, {}, {{nullptr, 0}});
  CHECK(message() == "the operation of fetch 0 is null");
  const std::int64_t count = 4;
  const Owned<TF_Tensor> strings(TF_AllocateTensor(TF_STRING, &count, 1, 8));
  run(session, {{x, strings.get()}}, {assign});
  CHECK(message() == "feed 0: the tensor has no memory for the elements of string[4]");
  run({}, {}, {assign});
  CHECK(message() == "the session is null");
}

}  // namespace
}  // namespace troupe::test
