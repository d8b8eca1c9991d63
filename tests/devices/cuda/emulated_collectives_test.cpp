// Faults that only the emulated NCCL can be told to have.

#include <future>

#include "tests/devices/cuda/gpu_nodes.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a failure within NCCL reaches the caller, and the next call has a new communicator") {
  GpuNodes cluster({{}, {{"TROUPE_EMULATED_NCCL", "fail:2"}}, {}});
  const Group group(cluster.context, 1, cluster.gpus);
  GpuNodes::check(group.all_reduce(GpuNodes::rows()), {ints({111, 222, 333})});
  CHECK_ERROR(group.all_reduce(GpuNodes::rows()), unavailable, "NCCL could not");
  GpuNodes::check(group.all_reduce(GpuNodes::rows()), {ints({111, 222, 333})});
}

TEST_CASE("a collective that hangs holds up no other work on the GPU, and ends in time") {
  GpuNodes cluster({{}, {{"TROUPE_EMULATED_NCCL", "hang:2"}}, {}});
  const Group group(cluster.context, 1, cluster.gpus);
  group.barrier();
  auto stuck = std::async(std::launch::async, [&] {
    group.all_reduce(GpuNodes::rows(), Reduction::sum, {.timeout = 3s});
  });
  const TensorHandle x = cluster.context.tensor(floats({1}), cluster.gpus[1]);
  int rounds = 0;
  for (; stuck.wait_for(10ms) == std::future_status::timeout; ++rounds) {
    CHECK_SAME(negative(x, cluster.gpus[1]).get(), floats({-1}));
  }
  CHECK(rounds > 10);
  CHECK_ERROR(stuck.get(), deadline_exceeded, "");
  GpuNodes::check(group.all_reduce(GpuNodes::rows()), {ints({111, 222, 333})});
}

}  // namespace
}  // namespace troupe::test
