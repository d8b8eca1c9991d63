#include "tests/simulation/simulation.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;
using Results = std::vector<Simulation::Result>;

/// One all-reduce for each of its inputs.
Graph all_reduce(int size, const std::string& merge = "Add", const std::string& last = "Id",
                 int inputs = 1) {
  Graph graph;
  const auto scalar = [&](int value) { return graph.add_constant("key", Tensor::scalar(value)); };
  for (int i = 0; i < inputs; ++i) {
    graph.results.push_back(graph.add(
        {"reduce",
         "CollectiveReduceV2",
         {graph.add_parameter("x"), scalar(size), scalar(Simulation::group_key), scalar(i)},
         {{"merge_op", merge}, {"final_op", last}}}));
  }
  return graph;
}

Tensor output(const Simulation::Result& result, int index = 0) {
  const Outcome& outcome = result->value();
  if (!outcome.status.ok()) throw Error(outcome.status);
  return outcome.outputs.at(index);
}

/// Rank r gives [r, 10, -r].
Results start_sum(Simulation& world, int size) {
  Results results;
  for (int rank = 0; rank < size; ++rank) {
    results.push_back(world.call(rank, all_reduce(size), {ints({rank, 10, -rank})}));
  }
  return results;
}

void check_sum_works(Simulation& world, int size) {
  const Results results = start_sum(world, size);
  world.run();
  const int total = size * (size - 1) / 2;
  for (const auto& result : results) CHECK_SAME(output(result), ints({total, 10 * size, -total}));
}

TEST_CASE("two ranks all-reduce through the real actors, in any order of events") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO("seed ", seed);
    Simulation world(2, seed);
    const Graph mean = all_reduce(2, "Add", "Div", 2);
    const Results results{world.call(0, mean, {floats({1, 2, 3}), Tensor::scalar(8.0)}),
                          world.call(1, mean, {floats({3, 2, -4}), Tensor::scalar(1.0)})};
    world.run();
    for (const auto& result : results) {
      CHECK_SAME(output(result, 0), floats({2, 2, -0.5}));
      CHECK_SAME(output(result, 1), Tensor::scalar(4.5));
    }
    check_sum_works(world, 2);
  }
}

TEST_CASE("a seed replays its simulation") {
  const auto history = [](unsigned seed) {
    Simulation world(3, seed);
    check_sum_works(world, 3);
    return world.history();
  };
  CHECK(history(1) == history(1));
  CHECK(history(1) != history(2));
}

TEST_CASE("all ranks end with the same bits, whatever the sizes") {
  for (int size = 1; size <= 6; ++size) {
    for (const std::int64_t length : {0, 1, 1000, 400'001}) {
      Simulation world(size, size, 1 + (size / 4));
      Results results;
      std::vector<float> expected(length);
      for (int rank = 0; rank < size; ++rank) {
        const Tensor term = noise({length}, rank);
        for (std::int64_t i = 0; i < length; ++i) expected[i] += term.values<float>()[i];
        results.push_back(world.call(rank, all_reduce(size), {term}));
      }
      world.run();
      CHECK_CLOSE(output(results[0]), floats(expected), 1e-6);
      for (const auto& result : results) CHECK_SAME(output(result), output(results[0]));
    }
  }
}

TEST_CASE("an all-reduce merges by product, maximum or minimum too") {
  Simulation world(2, 1);
  for (const auto& [merge, expected] :
       {std::pair("Mul", ints({6, -20})), std::pair("Max", ints({3, 5})),
        std::pair("Min", ints({2, -4}))}) {
    const auto result = world.call(0, all_reduce(2, merge), {ints({2, 5})});
    world.call(1, all_reduce(2, merge), {ints({3, -4})});
    world.run();
    CHECK_SAME(output(result), expected);
  }
}

TEST_CASE("ranks that disagree all learn who sent what, and the next call works") {
  struct Mismatch {
    Graph graph;
    Tensor value;
    const char* signature;
  };
  // The long one would take a ring, where the others double.
  const std::array mismatches{
      Mismatch{all_reduce(3), noise({3, 2}), "(Add, Id) of float32[3,2]"},
      Mismatch{all_reduce(3), noise({20'000}), "(Add, Id) of float32[20000]"},
      Mismatch{all_reduce(3), ints({1, 2, 3, 4, 5, 6}, {2, 3}), "(Add, Id) of int32[2,3]"},
      Mismatch{all_reduce(3, "Max"), noise({2, 3}), "(Max, Id) of float32[2,3]"},
      Mismatch{all_reduce(3, "Add", "Div"), noise({2, 3}), "(Add, Div) of float32[2,3]"}};
  for (unsigned seed = 0; seed < 60; ++seed) {
    INFO("seed ", seed);
    Simulation world(3, seed);
    const Mismatch& mismatch = mismatches.at(seed % mismatches.size());
    const int mismatched_rank = static_cast<int>(seed % 3);
    Results results;
    for (int rank = 0; rank < 3; ++rank) {
      results.push_back(rank == mismatched_rank ? world.call(rank, mismatch.graph, {mismatch.value})
                                                : world.call(rank, all_reduce(3), {noise({2, 3})}));
    }
    world.run();
    for (const auto& result : results) {
      CHECK_ERROR(
          output(result), invalid_argument,
          "rank " + std::to_string(mismatched_rank) + " sent all-reduce " + mismatch.signature);
      CHECK_ERROR(output(result), invalid_argument, "sent all-reduce (Add, Id) of float32[2,3]");
    }
    check_sum_works(world, 3);
  }
}

TEST_CASE("at the deadline all survivors name the absent rank and the op, but no slow rank") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    INFO("seed ", seed);
    Simulation world(5, seed);
    Results results;
    for (const int rank : {0, 1, 4})
      results.push_back(world.call(rank, all_reduce(5), {ints({1})}, 30s));
    world.run();
    world.pass(25s);
    results.push_back(world.call(2, all_reduce(5), {ints({1})}, 30s));
    world.pass(4s);
    for (const auto& result : results) CHECK_FALSE(result->has_value());
    world.pass(1s);
    for (const auto& result : results) {
      CHECK_ERROR(output(result), deadline_exceeded,
                  "instance 0, all-reduce (Add, Id) of int32[1], for want of rank 3");
    }
  }
}

TEST_CASE("a rank that is only slow stays") {
  Simulation world(2, 1);
  const auto early = world.call(0, all_reduce(2), {ints({1})});
  world.pass(59s);
  const auto late = world.call(1, all_reduce(2), {ints({2})});
  world.run();
  for (const auto& result : {early, late}) CHECK_SAME(output(result), ints({3}));
}

TEST_CASE("what was sent in an epoch that has ended enters no result") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO("seed ", seed);
    Simulation world(2, seed);
    check_sum_works(world, 2);
    // Rank 0's chunk is still on its way when it gives up, and the same key is used again.
    world.silence_a_link(3s);
    const auto stale = world.call(0, all_reduce(2), {ints({100, 100, 100})}, 1s);
    world.pass(1s);
    CHECK_ERROR(output(stale), deadline_exceeded, "");
    const auto owed = world.call(1, all_reduce(2), {ints({200, 200, 200})});
    world.run();
    CHECK_ERROR(output(owed), deadline_exceeded, "rank 0 gave up");
    check_sum_works(world, 2);
    world.pass(3s);
    check_sum_works(world, 2);
  }
}

TEST_CASE("a step's small all-reduces leave in one write") {
  Simulation world(2, 1);
  check_sum_works(world, 2);
  const std::size_t before = world.writes();
  const std::vector inputs(20, floats({1, 2}));
  const Results results{world.call(0, all_reduce(2, "Add", "Id", 20), inputs),
                        world.call(1, all_reduce(2, "Add", "Id", 20), inputs)};
  world.run();
  for (const auto& result : results) CHECK_SAME(output(result, 19), floats({2, 4}));
  CHECK(world.writes() == before + 2);
}

TEST_CASE("a rank that never comes fails the others at their deadline") {
  Simulation world(2, 1);
  const auto result = world.call(0, all_reduce(2), {ints({1})}, 5s);
  world.run();
  world.pass(4s);
  CHECK_FALSE(result->has_value());
  world.pass(1s);
  CHECK_ERROR(output(result), deadline_exceeded, "group 1 did not complete instance 0");
  const auto late = world.call(1, all_reduce(2), {ints({1})});
  world.run();
  CHECK_ERROR(output(late), deadline_exceeded, "rank 0 gave up");
  check_sum_works(world, 2);
}

TEST_CASE("when a rank dies at any moment, each call ends at once, rightly or with its name") {
  int failures = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed ", seed);
    Simulation world(3, seed);
    const Results results = start_sum(world, 3);
    world.run(seed / 2);
    world.kill(2);
    world.run();
    CHECK(results[2]->has_value());
    for (const auto& result : {results[0], results[1]}) {
      if (result->value().status.ok()) {
        CHECK_SAME(output(result), ints({3, 30, -3}));
      } else {
        CHECK_ERROR(output(result), unavailable, "lost rank 2");
        ++failures;
      }
    }
  }
  CHECK(failures > 0);
  CHECK(failures < 600);
}

}  // namespace
}  // namespace troupe::test
