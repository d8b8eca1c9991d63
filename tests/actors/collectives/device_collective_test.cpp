// The real members, on simulated GPUs.

#include <algorithm>
#include <numeric>
#include <random>

#include "messages/core/buffer.hpp"
#include "tests/actors/collectives/simulated_gpus.hpp"
#include "tests/simulation/simulation.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;
using Results = std::vector<Simulation::Result>;

constexpr unsigned seeds = 30;

Tensor filled(std::int64_t value, std::size_t count = 1) {
  return Tensor::from(std::vector<std::int64_t>(count, value));
}

Collective sum_of(const Tensor& value, int key = 0) {
  return {.value = value, .type = type_of(value), .instance_key = key};
}

struct GpuCluster {
  GpuCluster(int nodes, unsigned seed)
      : size(nodes), gpus(nodes, seed), world(nodes, seed, 1 + (seed % 2)) {}

  Simulation::Result on_gpu(int node, Collective request) {
    return world.enter(node, gpus.place(node, std::move(request), world.runner()), 5s);
  }

  /// The first nodes each give their number plus 1.
  Results start_sums(int nodes, std::size_t count = 1) {
    Results results;
    for (int node = 0; node < nodes; ++node) {
      results.push_back(on_gpu(node, sum_of(filled(node + 1, count))));
    }
    return results;
  }

  void expect(const Results& results, const Tensor& value) {
    world.run();
    for (const Simulation::Result& result : results) {
      REQUIRE(result->value().status.message == "");
      CHECK_SAME(result->value().outputs.at(0), value);
    }
  }

  void expect(const Results& results, Code code, const std::string& part) {
    world.run();
    for (const Simulation::Result& result : results) {
      CHECK(error_mismatch(Error(result->value().status).what(), code, part) == "");
    }
  }

  int size;
  SimulatedGpus gpus;
  Simulation world;
};

TEST_CASE("GPUs launch in one order, however their members enter") {
  constexpr int collectives = 6;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    GpuCluster cluster(2 + static_cast<int>(seed % 4), seed);
    std::mt19937 random(seed);
    std::vector<int> entries(static_cast<std::size_t>(cluster.size) * collectives);
    std::iota(entries.begin(), entries.end(), 0);
    std::ranges::shuffle(entries, random);
    std::vector<Results> results(collectives);
    for (const int entry : entries) {
      const int key = entry % collectives;
      results[key].push_back(cluster.on_gpu(entry / collectives, sum_of(filled(key), key)));
      cluster.world.run(random() % 20);
    }
    for (int key = 0; key < collectives; ++key) {
      cluster.expect(results[key], filled(std::int64_t{key} * cluster.size));
    }
    CHECK(cluster.gpus.launches() == std::ssize(entries));
    CHECK(cluster.gpus.communicators() == cluster.size);
  }
}

TEST_CASE("a collective that one member has yet to enter holds up no other") {
  GpuCluster cluster(2, 1);
  Results late{cluster.on_gpu(0, sum_of(filled(5), 1))};
  cluster.expect(cluster.start_sums(2), filled(3));
  CHECK(cluster.gpus.launches() == 2);
  late.push_back(cluster.on_gpu(1, sum_of(filled(6), 1)));
  cluster.expect(late, filled(11));
}

TEST_CASE("members on GPUs and on the host meet on the host, in any mixture") {
  constexpr int size = 5;
  for (const std::size_t count : {1, 10'000}) {
    GpuCluster cluster(size, count);
    for (unsigned on_gpus = 0; on_gpus + 1 < 1U << size; ++on_gpus) {
      Results results;
      for (int node = 0; node < size; ++node) {
        const Collective request = sum_of(filled(node + 1, count));
        results.push_back((on_gpus >> node) % 2 == 1 ? cluster.on_gpu(node, request)
                                                     : cluster.world.enter(node, request));
      }
      cluster.expect(results, filled(15, count));
    }
    CHECK(cluster.gpus.launches() == 0);
    cluster.expect(cluster.start_sums(size, count), filled(15, count));
    CHECK(cluster.gpus.launches() == size);
  }
}

TEST_CASE("members all use the host if one has no interconnect, or two share a GPU") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    GpuCluster cluster(3, seed);
    cluster.gpus.set_identity(2, seed % 3);
    Results second;
    for (int node = 0; node < 3; ++node) {
      second.push_back(cluster.on_gpu(node, sum_of(filled(7), 1)));
    }
    cluster.expect(cluster.start_sums(3), filled(6));
    cluster.expect(second, filled(21));
    cluster.expect(cluster.start_sums(3), filled(6));
    CHECK(cluster.gpus.communicators() == 0);
    cluster.world.kill(2);
    cluster.expect(cluster.start_sums(2), Code::unavailable, "lost rank 2");
    cluster.expect(cluster.start_sums(2), filled(3));
    CHECK(cluster.gpus.launches() == 2);
  }
}

TEST_CASE("what GPUs cannot carry goes through the host") {
  GpuCluster cluster(2, 1);
  cluster.expect({cluster.on_gpu(0, sum_of(floats({1}))), cluster.on_gpu(1, sum_of(floats({2})))},
                 floats({3}));
  CHECK(cluster.gpus.launches() == 0);
}

TEST_CASE("members that disagree launch nothing, wherever their tensors are") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    GpuCluster cluster(3, seed);
    Results results = cluster.start_sums(2);
    const Collective other = sum_of(filled(1, 2));
    results.push_back(seed % 2 == 0 ? cluster.on_gpu(2, other) : cluster.world.enter(2, other));
    cluster.expect(results, Code::invalid_argument, "sent all-reduce (Add, Id) of int64[2]");
    CHECK(cluster.gpus.launches() == 0);
    cluster.expect(cluster.start_sums(3), filled(6));
  }
}

TEST_CASE("a launch that fails or hangs is aborted on all GPUs, and yields no result") {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    GpuCluster cluster(3, seed);
    cluster.gpus.break_next_launch(static_cast<int>(seed % 3));
    const Results results = cluster.start_sums(3);
    cluster.world.run();
    if (results[0]->has_value()) {
      cluster.expect(results, Code::unavailable, "the interconnect failed");
    } else {
      CHECK(cluster.gpus.unfinished() == 3);
      cluster.world.pass(6s);
      cluster.expect(results, Code::deadline_exceeded, "did not complete instance 0");
    }
    CHECK(cluster.gpus.communicators() == 0);
    cluster.expect(cluster.start_sums(3), filled(6));
  }
}

TEST_CASE("whenever a member dies, the others get the sum or its loss, and go on") {
  for (unsigned events = 0;; ++events) {
    GpuCluster cluster(3, events);
    Results results = cluster.start_sums(3);
    if (!cluster.world.run(events) && events > 300) break;
    cluster.world.kill(2);
    cluster.world.run();
    CHECK(cluster.gpus.communicators() == 0);
    for (int node = 0; node < 2; ++node) {
      if (results[node]->value().status.ok()) {
        cluster.expect({results[node]}, filled(6));
        results[node] = cluster.on_gpu(node, sum_of(filled(1)));
      }
      cluster.expect({results[node]}, Code::unavailable, "");
    }
    cluster.expect(cluster.start_sums(2), filled(3));
    CHECK(cluster.gpus.communicators() == 2);
  }
}

TEST_CASE("a slow GPU yields no garbage when a peer confirms its launch and then dies") {
  for (unsigned seed = 0; seed < 10 * seeds; ++seed) {
    INFO("seed ", seed);
    GpuCluster cluster(2, seed);
    cluster.gpus.hold_rank(0);
    const Results results = cluster.start_sums(2);
    cluster.world.run();
    REQUIRE(cluster.gpus.unfinished() == 1);
    cluster.world.kill(1);
    while (cluster.gpus.communicators() == 2) REQUIRE(cluster.world.run(1));
    cluster.gpus.release_rank();
    cluster.expect({results[0]}, Code::unavailable, "");
  }
}

}  // namespace
}  // namespace troupe::test
