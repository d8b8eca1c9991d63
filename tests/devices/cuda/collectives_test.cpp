// These run twice: on a GPU if there is one, and on the emulator.

#include <algorithm>
#include <cmath>
#include <future>

#include "runtime/core/local_devices.hpp"
#include "tests/devices/cuda/gpu_nodes.hpp"
#include "tests/support/graph_runner.hpp"
#include "tests/support/ranks.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

Attributes addition() {
  return {{"merge_op", "Add"}, {"final_op", "Id"}};
}

void check_each_collective(const Group& group) {
  const Handles rows = GpuNodes::rows();
  const auto check = GpuNodes::check;
  check(group.all_reduce(rows), {ints({111, 222, 333})});
  check(group.broadcast(floats({1.5, 2}), 2), {floats({1.5, 2})});
  check(group.all_gather(rows), {ints({1, 2, 3, 10, 20, 30, 100, 200, 300})});
  check(group.reduce_scatter(rows, Reduction::maximum), {ints({100}), ints({200}), ints({300})});
  check(group.all_to_all(rows), {ints({1, 10, 100}), ints({2, 20, 200}), ints({3, 30, 300})});
  group.barrier();
}

TEST_CASE_FIXTURE(GpuNodes, "NCCL carries each collective between GPUs") {
  const Group group(context, 1, gpus);
  check_each_collective(group);
  CHECK(nodes[1].await_log("group 1") == "nccl group 1 rank 1 of 3");
  CHECK(group.all_reduce(rows())[2].device() == context.find_device(gpus[2]).name);

  const Tensor large = noise({1 << 19});
  const Handles means = group.all_reduce(Handles(3, large), Reduction::mean);
  CHECK_CLOSE(means[0].get(), large, 1e-6);
  check(means, {means[0].get()});
}

TEST_CASE_FIXTURE(GpuNodes, "GPUs reduce every dtype as the host does") {
  const Group on_gpus(context, 1, gpus);
  const Group on_hosts(context, 2, tasks);
  const auto compare = [&](const Handles& values, Reduction reduction) {
    check(on_gpus.all_reduce(values, reduction), {on_hosts.all_reduce(values, reduction)[0].get()});
  };
  for (const DType dtype :
       {DType::int8, DType::uint8, DType::int16, DType::int32, DType::uint32, DType::int64,
        DType::uint64, DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    INFO(to_string(dtype));
    Handles values;
    for (const int x : {1, 3, 8})
      values.emplace_back(cast(context.tensor(ints({x, 2})), dtype).get());
    for (const Reduction reduction :
         {Reduction::sum, Reduction::product, Reduction::minimum, Reduction::maximum}) {
      compare(values, reduction);
    }
  }
  compare({Tensor{-7}, Tensor{1}, Tensor{1}}, Reduction::mean);
  compare({floats({1, NAN}), floats({NAN, 2}), floats({3, 4})}, Reduction::maximum);
  compare(Handles(3, floats({})), Reduction::sum);
}

TEST_CASE("members that NCCL cannot serve all use the host") {
  const auto check = [](std::vector<GpuNodes::Settings> settings, const std::string& reason) {
    GpuNodes cluster(std::move(settings));
    check_each_collective(Group(cluster.context, 1, cluster.gpus));
    for (NodeProcess& node : cluster.nodes) {
      const std::string line = node.await_log("group 1");
      CHECK_MESSAGE((line.starts_with("staging") && line.ends_with(reason)), line);
    }
  };
  check({{}, {}, {{"NCCL_HOSTID", "host 0"}}}, "share a GPU");
  check({{}, {{"TROUPE_NCCL", "off"}}, {}}, "has turned it off");
}

TEST_CASE_FIXTURE(GpuNodes, "GPUs and CPUs form one group") {
  check_each_collective(Group(context, 1, {gpus[0], tasks[1], "GPU:0"}));
  check_each_collective(Group(context, 1, {"CPU:0", "GPU:0", gpus[2]}));
}

TEST_CASE_FIXTURE(GpuNodes, "steps on GPUs overlap their all-reduces, and must agree on them") {
  const Group group(context, 1, {tasks[0], tasks[1]});
  const auto reduce = [&](int rank, const TensorHandle& x, int key) {
    return context.execute("CollectiveReduceV2", {x, 2, 1, key}, addition(),
                           {.device = gpus[rank]})[0];
  };
  // The two ranks start their collectives in opposite orders.
  const GraphFunction step =
      context.trace("step", [&](const TensorHandle& x, const TensorHandle& y) {
        return Handles{reduce(0, x, 1), reduce(0, x, 2), reduce(1, y, 2), reduce(1, x, 1)};
      });
  for (int i = 0; i < 3; ++i) {
    check(step({floats({1}), floats({10})}),
          {floats({2}), floats({11}), floats({11}), floats({2})});
  }
  CHECK(nodes[0].await_log("group 1").starts_with("nccl"));
  CHECK_ERROR(step({floats({1}), floats({1, 2})}), invalid_argument, "disagree on instance 2");
}

TEST_CASE_FIXTURE(GpuNodes,
                  "a GPU collective's keys may be computed in each call, or be in GPU memory") {
  const Group group(context, 1, {gpus[0], gpus[1]});
  const GraphFunction step =
      context.trace("step", [&](const TensorHandle& x, const TensorHandle& key) {
        return context.execute("CollectiveReduceV2", {x, 2, 1, key + 1}, addition());
      });
  for (int key = 0; key < 3; ++key) {
    const auto sum = [&](int rank) {
      const TensorHandle on_gpu = context.tensor(Tensor::scalar(key + 1), gpus[1]);
      const CallOptions options{.device = gpus[rank]};
      return rank == 0 ? step({floats({1}), Tensor::scalar(key)}, options)[0].get()
                       : context
                             .execute("CollectiveReduceV2", {floats({2}), 2, 1, on_gpu}, addition(),
                                      options)[0]
                             .get();
    };
    for (const auto& result : on_ranks(2, sum)) CHECK_SAME(result.get(), floats({3}));
  }
}

TEST_CASE_FIXTURE(GpuNodes, "an all-to-all on GPUs follows its communicator's ranks, as on CPUs") {
  const Group group(context, 1, tasks);
  const auto swap_on = [&](const std::vector<std::string>& devices) {
    return on_ranks(3, [&](int rank) {
      const CallOptions options{.device = devices[rank]};
      const TensorHandle communicator = context.execute("CollectiveInitializeCommunicator",
                                                        {1, (rank + 1) % 3, 3}, {}, options)[0];
      const Handles inputs{rows()[rank], communicator, ints({})};
      return context.execute("CollectiveAllToAllV3", inputs, {}, options)[0].get();
    });
  };
  std::vector<std::string> cpus;
  for (const std::string& task : tasks) cpus.push_back(task + "/device:CPU:0");
  const auto expected = swap_on(cpus);
  const auto results = swap_on(gpus);
  for (int rank = 0; rank < 3; ++rank) CHECK_SAME(results[rank].get(), expected[rank].get());
  CHECK(nodes[0].await_log("group 1").starts_with("nccl"));
}

TEST_CASE("GPUs survive a rank that is killed or frozen during their all-reduces") {
  for (const bool is_killed : {true, false}) {
    GpuNodes cluster;
    const Tensor ones = Tensor::from(std::vector<float>(1 << 18, 1));
    const Tensor threes = Tensor::from(std::vector<float>(1 << 18, 3));
    const Group group(cluster.context, 1, cluster.gpus);
    Handles terms;
    for (const std::string& gpu : cluster.gpus) terms.push_back(cluster.context.tensor(ones, gpu));
    group.all_reduce(terms);
    [[maybe_unused]] const auto strike = std::async(std::launch::async, [&] {
      std::this_thread::sleep_for(100ms);
      is_killed ? cluster.nodes[1].kill() : cluster.nodes[1].freeze();
    });
    const auto sum_for_ever = [&] {
      for (int round = 1;; ++round) {
        const Handles sums = group.all_reduce(terms);
        if (round % 16 == 0) CHECK_SAME(sums[0].get(), threes);
      }
    };
    CHECK_ERROR(sum_for_ever(), unavailable, "");

    const Group rest(cluster.context, 2, {cluster.gpus[0], cluster.gpus[2]});
    GpuNodes::check(rest.all_reduce({floats({1}), floats({2})}), {floats({3})});
    CHECK(cluster.nodes[2].await_log("group 2") == "nccl group 2 rank 1 of 2");
  }
}

TEST_CASE(
    "a step's collectives are planned on the GPU with their keys, or dropped in a group of one") {
  Graph graph;
  const Value x = graph.add({"negate", "Neg", {graph.add_parameter("x")}});
  const Value size = graph.add_parameter("group_size");
  const Value key = graph.add_parameter("group_key");
  const Value instance = graph.add({"instance", "Mul", {key, key}});
  graph.results = {graph.add({"sum", "CollectiveReduceV2", {x, size, key, instance}, addition()})};
  const GraphRunner runner(find_local_devices(1));
  const auto function = runner.callable(graph);
  for (const int members : {2, 1, 3}) {
    const std::vector inputs{noise({64}), Tensor::scalar(members), Tensor::scalar(7)};
    const ProgramPtr program = function->bind(inputs).program;
    REQUIRE(program->parts.size() == 1);
    const Plan& plan = *program->parts[0].plan;
    CHECK(!plan.device->is_host());
    CHECK(std::ranges::count(plan.instructions, Plan::Instruction::Kind::collective,
                             &Plan::Instruction::kind) == (members > 1 ? 1 : 0));
    CHECK(std::ranges::count(plan.storages, true, &Plan::Storage::stays_on_host) ==
          (members > 1 ? 3 : 0));
  }
}

TEST_CASE("an eager collective stays where its tensor is, and a CPU member can serve a GPU") {
  Context context(Environment({.threads = 1, .cpu_devices = 2}), {.timeout = 60s});
  const Group group(context, 1, {"CPU:0", "CPU:1"});
  for (const char* device : {"CPU:0", "GPU:0"}) {
    [[maybe_unused]] const auto other = std::async(std::launch::async, [&] {
      context.execute("CollectiveReduceV2", {floats({2}), 2, 1, 1}, addition(),
                      {.device = "CPU:1"});
    });
    const TensorHandle x = context.tensor(floats({1}), device);
    const TensorHandle sum = context.execute("CollectiveReduceV2", {x, 2, 1, 1}, addition())[0];
    CHECK(sum.device() == x.device());
    CHECK_SAME(sum.get(), floats({3}));
  }
}

}  // namespace
}  // namespace troupe::test
