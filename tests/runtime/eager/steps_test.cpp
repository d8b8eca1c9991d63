#include <future>
#include <set>
#include <thread>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

TEST_CASE("steps nest across threads, and share a container until the outermost ends") {
  Context context(three_cpus());
  CHECK(context.step_container() == nullptr);
  CHECK(tally(context).item<int>() == 1);
  CHECK(tally(context).item<int>() == 1);

  context.start_step();
  const auto container = context.step_container();
  tally(context);
  std::jthread([&] {
    context.start_step();
    tally(context, {.device = "CPU:2"});
    context.end_step();
  }).join();
  CHECK(context.step_container() == container);
  CHECK(tally(context).item<int>() == 3);
  CHECK_ERROR(container->get<float>("tally"), invalid_argument, "another type");
  context.end_step();
  CHECK(container->size() == 0);
  CHECK(context.step_container() == nullptr);
  CHECK_ERROR(context.end_step(), failed_precondition, "no step");
}

TEST_CASE("a step's container lasts until its queued ops have ended") {
  Context context({.mode = Executor::Mode::async});
  context.start_step();
  const auto container = context.step_container();
  tally(context).get();
  const Gate gate(context);
  const TensorHandle second = tally(context);
  context.end_step();
  gate.open();
  CHECK(second.item<int>() == 2);
  context.sync();
  CHECK(container->size() == 0);
}

std::multiset<std::string> ops_of(const RunMetadata::Nodes& nodes) {
  std::multiset<std::string> ops;
  for (const auto& node : nodes) {
    if (node.op != "_Arg" && node.op != "Const") ops.insert(node.op);
  }
  return ops;
}

TEST_CASE("a function's graphs are collected when it is instantiated, and shown once it runs") {
  using Ops = std::multiset<std::string>;
  Context context(three_cpus());
  const GraphFunction f = context.trace("f", [](const TensorHandle& input) {
    return relu(tanh(input, "CPU:0") + tanh(input, "CPU:0"), "CPU:1");
  });
  const TensorHandle x = context.tensor({1.0F});
  const CallOptions first_cpu{.device = "CPU:0"};
  context.collect_metadata(true);
  f.instantiate({x}, first_cpu);
  CHECK(context.metadata().graphs.empty());
  f({x}, first_cpu);
  f({x}, first_cpu);
  relu(x);

  const RunMetadata metadata = context.metadata();
  REQUIRE(metadata.graphs.size() == 1);
  const auto& [name, original, optimised, partitions] = metadata.graphs[0];
  CHECK(name == "f");
  CHECK(ops_of(original) == Ops{"Tanh", "Tanh", "AddV2", "Relu"});
  CHECK(ops_of(optimised) == Ops{"Tanh", "AddV2", "Relu"});
  CHECK(ops_of(partitions.at(cpu(0))) == Ops{"Tanh", "AddV2", "_Send"});
  CHECK(ops_of(partitions.at(cpu(1))) == Ops{"_Recv", "Relu"});
  CHECK(original.back().inputs == std::vector{original.rbegin()[1].name + ":0"});

  context.clear_metadata();
  f({x}, first_cpu);
  CHECK(context.metadata().graphs.empty());
  CHECK_FALSE(context.metadata().node_stats.empty());
  context.collect_metadata(false);
  context.collect_metadata(true);
  CHECK(context.metadata().node_stats.empty());
}

TEST_CASE("each kernel's time is recorded, only on request and within a bound") {
  Context context(three_cpus());
  const TensorHandle x = context.tensor({1.0F});
  relu(x);
  context.collect_metadata(true);
  const auto before = std::chrono::steady_clock::now();
  relu(x, "CPU:2");
  const auto stats = context.metadata().node_stats;
  REQUIRE(stats.size() == 1);
  CHECK((stats[0].op == "Relu" && stats[0].device == cpu(2)));
  CHECK(stats[0].start >= before);
  CHECK(stats[0].start + stats[0].duration <= std::chrono::steady_clock::now());

  while_loop([](const Handles& i) { return i[0] < 50'000; },
             [](const Handles& i) { return Handles{i[0] + 1}; },
             {context.tensor(Tensor::scalar(0))});
  CHECK(context.metadata().node_stats.size() == 100'000);
  CHECK(context.metadata().dropped == 2);
}

TEST_CASE("a model's graphs and kernels are collected too") {
  Context context;
  context.collect_metadata(true);
  const auto folder = fixture("models/residual");
  Model(context, SavedModel(folder)).signature()({{"x", load_tensor(folder / "x.npy")}});
  const RunMetadata metadata = context.metadata();
  CHECK(metadata.graphs.at(0).function == "serving_default");
  // On some processors, one convolution shares its kernel with the depthwise convolution beside it.
  const auto convolves = [](const auto& stats) {
    return stats.op == "Conv2D" || stats.op == "_Separable";
  };
  CHECK(std::ranges::count_if(metadata.node_stats, convolves) == 2);
}

TEST_CASE("ops share the context's rendezvous, and a function has its own unless given one") {
  const Context context;
  const RendezvousKey key = key_named("x");
  const auto send = [&](const TensorHandle& value) {
    context.execute("Send", {value}, key.attributes());
  };
  const auto receive = [&] { return context.execute("Recv", {}, key.attributes())[0]; };
  send(1);
  send(2);
  CHECK(receive().item<int>() == 1);

  const GraphFunction sender = context.trace("sender", send);
  const GraphFunction receiver = context.trace("receiver", receive);
  sender({3});
  CHECK_ERROR(receiver({}, {.timeout = 20ms}), deadline_exceeded, "'receiver'");
  const Rendezvous installed(context);
  const Scope scope(context, {.rendezvous = &installed});
  sender({4});
  CHECK(receiver({})[0].item<int>() == 4);
  CHECK(context.rendezvous().receive(key).values<int>()[0] == 2);
}

TEST_CASE("a key has five parts, and a malformed one is refused") {
  const RendezvousKey key{cpu(0), 0xfedcba9876543210, cpu(1), "edge", 3, 4};
  const std::string text = cpu(0) + ";fedcba9876543210;" + cpu(1) + ";edge;3:4";
  CHECK(to_string(key) == text);
  CHECK(RendezvousKey::parse(text) == key);
  for (const std::string& bad :
       {std::string(), text + ";more", cpu(0) + ";1;" + cpu(1) + ";edge",
        "CPU:0;1;" + cpu(1) + ";e;0:0", cpu(0) + ";xyz;" + cpu(1) + ";e;0:0",
        cpu(0) + ";1;" + cpu(1) + ";;0:0"}) {
    CHECK_ERROR(RendezvousKey::parse(bad), invalid_argument, "key '" + bad + "'");
  }
  const Context context;
  CHECK_ERROR(context.rendezvous().send(key_named("a;b"), {1}), invalid_argument, "cannot name");
}

TEST_CASE("either side may come first, and values queue for each key") {
  const Context context;
  const Rendezvous rendezvous(context);
  RendezvousKey later = key_named("x");
  later.iteration = 1;
  auto waiting = std::async(std::launch::async, [&] { return rendezvous.receive(later); });
  for (int i = 0; i < 3; ++i) rendezvous.send(key_named("x"), {i});
  CHECK(waiting.wait_for(10ms) == std::future_status::timeout);
  rendezvous.send(later, {9});
  CHECK_SAME(waiting.get(), ints({9}));
  for (int i = 0; i < 3; ++i) CHECK_SAME(rendezvous.receive(key_named("x")), ints({i}));

  // A receive that has given up takes nothing.
  CHECK_ERROR(rendezvous.receive(later, {.timeout = 5ms}), deadline_exceeded, "");
  rendezvous.send(later, {7});
  CHECK_SAME(rendezvous.receive(later), ints({7}));
}

TEST_CASE("an abort fails present and future transfers with its first reason") {
  const Context context;
  const Rendezvous rendezvous(context);
  const RendezvousKey key = key_named("x");
  auto waiting =
      std::async(std::launch::async, [&] { return error_of([&] { rendezvous.receive(key); }); });
  CHECK(waiting.wait_for(10ms) == std::future_status::timeout);
  CHECK_ERROR(rendezvous.abort({}), invalid_argument, "with OK");
  rendezvous.abort({Code::data_loss, "first"});
  rendezvous.abort({Code::internal, "second"});
  CHECK(waiting.get() == "DataLoss: first");
  CHECK_ERROR(rendezvous.send(key, {1}), data_loss, "first");
  CHECK_ERROR(rendezvous.receive(key), data_loss, "first");
  context.rendezvous().send(key, {1});
}

TEST_CASE("eager collectives stay in the process, and one's failure ends no other") {
  const Context context;
  const auto reduce = [&](int size) {
    return context
        .execute("CollectiveReduceV2", {Tensor{2.0F}, size, 1, 1},
                 {{"merge_op", "Add"}, {"final_op", "Div"}})[0]
        .get();
  };
  CHECK_SAME(reduce(1), floats({2}));
  CHECK_ERROR(reduce(2), failed_precondition, "in no group with key 1");
  CHECK_SAME(reduce(1), floats({2}));
}

}  // namespace
}  // namespace troupe::test
