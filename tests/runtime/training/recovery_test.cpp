#include <fmt/core.h>

#include "messages/support/fail.hpp"
#include "runtime/training/elastic_coordinator.hpp"
#include "tests/runtime/training/simulated_worker_pool.hpp"
#include "tests/support/check.hpp"
#include "tests/support/seeds.hpp"

namespace troupe::test {
namespace {

/// One job under the real coordinator, with a size and a rate of faults that follow from its seed.
class SimulatedJob {
 public:
  static constexpr std::int64_t faulty_steps = 8;
  static constexpr std::int64_t faultless_steps = 2;

  explicit SimulatedJob(unsigned seed)
      : random_(seed), options_(chosen_options()), pool_(options_.nodes, seed) {
    pool_.expect(reported_);
  }

  /// How it has ended. Throws std::logic_error for any violated invariant.
  std::string run() {
    ElasticCoordinator coordinator(pool_, options_, reported_.variables);
    pool_.set_fault_rate(1 + (random_() % 60));
    try {
      while (coordinator.applied() < faulty_steps) train_and_save(coordinator);
      // Faults that were injected earlier may show as late as in the last of these steps.
      pool_.set_fault_rate(0);
      coordinator.run_until(coordinator.applied() + faultless_steps, {});
    } catch (const Error& error) {
      return explain_failure(error.status(), coordinator);
    }
    pool_.set_fault_rate(0);
    coordinator.run_until(coordinator.applied() + 1, {});
    check_agreement(coordinator);
    return "finished";
  }

  const SimulatedWorkerPool& pool() const { return pool_; }
  std::int64_t history() const { return SimulatedReplica::history_in(reported_.variables); }

 private:
  static void check_invariant(bool holds, const std::string& violation) {
    if (!holds) throw std::logic_error(violation);
  }

  TrainerOptions chosen_options() {
    TrainerOptions options;
    for (auto count = 1 + (random_() % 4); count > 0; --count) {
      options.nodes.push_back(fmt::format("node {}", count));
    }
    options.min_members = 1 + static_cast<int>(random_() % options.nodes.size());
    options.on_step = [this](const TrainingStep& step) { take(step); };
    options.on_event = [this](const TrainingEvent& event) {
      if (event.name == "waiting" && !waiting_since_) waiting_since_ = pool_.now();
    };
    return options;
  }

  void take(const TrainingStep& step) {
    check_invariant(step.number == reported_.step + 1, "a step is reported out of order");
    check_invariant(std::ssize(step.shares) >= options_.min_members, "too few members took a step");
    reported_ = {step.number, SimulatedReplica::variables_with(
                                  SimulatedReplica::history_after(history(), step))};
    pool_.expect(reported_);
    waiting_since_.reset();
    if (random_() % 20 == 0) stop_.request_stop();
  }

  void train_and_save(ElasticCoordinator& coordinator) {
    const std::int64_t goal = coordinator.applied() + 1 + static_cast<int>(random_() % 6);
    stop_ = {};
    coordinator.run_until(goal, stop_.get_token());
    check_invariant(
        coordinator.applied() == goal || (stop_.stop_requested() && coordinator.applied() < goal),
        "it has missed its goal");
    check_invariant(pool_.unplaced_survivors().empty(), "a survivor is no member");
    check_state(coordinator.state());
  }

  void check_state(const TrainingState& state) const {
    check_invariant(
        state.step == reported_.step && SimulatedReplica::history_in(state.variables) == history(),
        "a state differs from the steps that were reported");
  }

  void check_agreement(ElasticCoordinator& coordinator) {
    check_invariant(coordinator.members().size() == options_.nodes.size() + 1,
                    "a live node is left out");
    for (int rank = 0; rank < std::ssize(coordinator.members()); ++rank) {
      check_state(pool_.fetch(rank));
    }
  }

  std::string explain_failure(const Status& failure, ElasticCoordinator& coordinator) {
    if (failure.message.starts_with("no member is left")) {
      check_invariant(!pool_.had_survivor(), "it gave up although a member had the state");
      return "lost all members";
    }
    // In the other cases, the job can still be saved.
    check_state(coordinator.state());
    if (failure.message.find("after waiting") != std::string::npos) {
      check_invariant(waiting_since_ && pool_.now() - *waiting_since_ >= options_.timeout,
                      "it gave up waiting too soon");
      return "lacked members";
    }
    check_invariant(pool_.broken_epochs() >= ElasticCoordinator::max_failed_epochs,
                    "it failed: " + failure.message);
    return "lacked links";
  }

  std::mt19937 random_;
  TrainerOptions options_;
  SimulatedWorkerPool pool_;
  TrainingState reported_{0, SimulatedReplica::variables_with(1)};
  std::optional<WorkerPool::Time> waiting_since_;
  std::stop_source stop_;
};

constexpr unsigned quick_seeds = 200;

TEST_CASE("each step is applied once and survivors agree, in any order of faults") {
  const auto seeds = wanted_seeds(quick_seeds);
  std::map<std::string, unsigned> counts;
  for (const unsigned seed : seeds) {
    INFO("seed ", seed);
    SimulatedJob job(seed);
    REQUIRE_NOTHROW(++counts[job.run()]);
    counts["adopted steps"] += job.pool().adopted_steps();
    counts["faults"] += job.pool().faults();
  }
  for (const auto& [what, count] : counts) MESSAGE(fmt::format("{}: {}", what, count));
  if (seeds.size() < quick_seeds) return;
  // The faults are neither so rare that they prove nothing, nor so many that no job lasts.
  CHECK(counts["finished"] > seeds.size() / 2);
  CHECK(counts["faults"] > seeds.size());
  CHECK(counts["adopted steps"] > 0);
  CHECK(counts["lost all members"] > 0);
  CHECK(counts["lacked members"] > 0);
}

TEST_CASE("a seed replays its simulated job") {
  const auto ending = [](unsigned seed) {
    SimulatedJob job(seed);
    job.run();
    return std::pair(job.history(), job.pool().now().time_since_epoch().count());
  };
  for (unsigned seed = 0; seed < 5; ++seed) {
    CHECK((ending(seed) == ending(seed)));
    CHECK((ending(seed) != ending(seed + 1)));
  }
}

}  // namespace
}  // namespace troupe::test
