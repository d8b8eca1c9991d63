// The real actors of training jobs, under seeded crashes, freezes, partitions and takeovers.
#include <doctest/doctest.h>

#include "tests/simulation/training/random_faults.hpp"
#include "tests/support/seeds.hpp"

namespace troupe::test {
namespace {

JobOutcome run_random_job(unsigned seed, Tally& tally) {
  return run_job(seed, tally, pick_job, inject_random_faults);
}

TEST_CASE("under any faults, a job applies each row once, and its workers obey one coordinator") {
  constexpr unsigned quick_seeds = 150;
  const auto seeds = wanted_seeds(quick_seeds);
  Tally met;
  for (const unsigned seed : seeds) {
    INFO("replay it with TROUPE_SEEDS=1 TROUPE_FIRST_SEED=", seed);
    const JobOutcome outcome = run_random_job(seed, met);
    REQUIRE_MESSAGE(outcome.violation.empty(), (outcome.story + outcome.violation));
  }
  std::string summary;
  for (const auto& [what, count] : met) summary += fmt::format("\n{} {}", count, what);
  MESSAGE(summary);
  if (seeds.size() < quick_seeds) return;
  // The faults are neither so rare that they prove nothing, nor so many that no job lasts.
  CHECK(met["jobs that finished"] > seeds.size() * 9 / 10);
  CHECK(met["faults"] > 2 * seeds.size());
  for (const char* what :
       {"faults of a coordinator", "takeovers", "coordinators refused by a worker",
        "waits of a minority", "shares that a lost member did not report",
        "steps replayed after a snapshot", "steps replayed of a group of one", "evaluations",
        "halts"}) {
    CHECK_MESSAGE(met[what] >= seeds.size() / 100, std::string(what));
  }
}

TEST_CASE("a seed replays its training job exactly") {
  Tally met;
  for (unsigned seed = 0; seed < 8; ++seed) {
    const JobOutcome first = run_random_job(seed, met);
    const JobOutcome second = run_random_job(seed, met);
    CHECK(first.history == second.history);
    CHECK(first.story == second.story);
  }
}

TEST_CASE("the simulation catches the split brain of coordinators that share a term") {
  const auto pick_faulty_job = [](World& world) {
    SimulatedJob::Options options = pick_job(world);
    options.kind = SimulatedJob::Kind::elected;
    options.gives_all_one_term = true;
    return options;
  };
  Tally met;
  CHECK(std::ranges::any_of(std::views::iota(0U, 500U), [&](unsigned seed) {
    return run_job(seed, met, pick_faulty_job, inject_random_faults)
        .violation.starts_with("split brain");
  }));
}

}  // namespace
}  // namespace troupe::test
