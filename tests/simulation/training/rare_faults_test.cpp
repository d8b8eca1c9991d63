// Orders of faults that random seeds meet too seldom for CI. Seeds still decide all other events.
#include <doctest/doctest.h>

#include "tests/simulation/training/job_run.hpp"
#include "tests/support/seeds.hpp"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

/// Runs `script` once the job has taken three steps. The job must then finish.
Tally run_script(const SimulatedJob::Options& options, unsigned seeds,
                 const std::function<void(JobRun&)>& script) {
  Tally met;
  for (const unsigned seed : wanted_seeds(seeds)) {
    INFO("replay it with TROUPE_SEEDS=1 TROUPE_FIRST_SEED=", seed);
    const std::size_t finished = met["jobs that finished"];
    const JobOutcome outcome = run_job(
        seed, met, [&](World&) { return options; },
        [&](JobRun& run) {
          run.allow_steps(3);
          run.run_until([&] { return run.steps_done() == 3; });
          script(run);
        });
    REQUIRE_MESSAGE((outcome.violation.empty() && met["jobs that finished"] > finished),
                    (outcome.story + outcome.violation));
  }
  return met;
}

void pass(JobRun& run, TimePoint::duration time) {
  run.run_until([&, end = run.now() + time] { return run.now() >= end; });
}

void run_events(JobRun& run, std::size_t most) {
  for (std::size_t events = run.world().pick(most); events > 0; --events) run.advance();
}

TEST_CASE("a joiner that was cut off and forgotten returns to the trainer that it had") {
  run_script({.workers = 2}, 2, [](JobRun& run) {
    run.start_late(2, 1s);
    pass(run, 3s);
    run.cut_off({2}, 12s, false);
    pass(run, 5s);
    run.allow_steps(8);
  });
}

TEST_CASE("a snapshot is not ahead of the reported steps when the last worker hands over") {
  run_script({}, 12, [](JobRun& run) {
    run.allow_steps(3);
    run_events(run, 40);
    run.cut_off({1}, 6s, false);
    pass(run, 5s);
    run.job().leader()->take_snapshot();
    run.drain(1, 4s);
  });
}

TEST_CASE("a worker keeps its state if the coordinator freezes again while it connects") {
  run_script({}, 12, [](JobRun& run) {
    run.freeze(SimulatedJob::feeder, 5s);
    pass(run, 5s);
    run_events(run, 30);
    run.freeze(SimulatedJob::feeder, 20s);
  });
}

TEST_CASE("a successor reports the last steps although it was sent them, and has no results") {
  using enum SimulatedJob::Kind;
  Tally met = run_script({.kind = elected, .workers = 2}, 24, [](JobRun& run) {
    run.start_late(2, 250ms);
    run.run_until([&] { return run.job().leader()->listed().size() == 2; });
    run.allow_steps(8);
    run_events(run, 200);
    run.job().leader()->fall_behind();
    pass(run, 250ms);
    run.crash(1, 10s);
  });
  CHECK(met["steps logged by a successor"] > 0);
}

TEST_CASE("a coordinator that has started from the save goes on from the workers that return") {
  using enum SimulatedJob::Kind;
  Tally met = run_script({.kind = launched, .workers = 2, .first_workers = 2, .min_members = 2}, 2,
                         [](JobRun& run) {
                           run.cut_off({2}, SimulatedJob::timeout + 5s, false);
                           run.crash(1, 1s);
                         });
  CHECK(met["logged steps taken again"] == 0);
}

TEST_CASE(
    "a coordinator that keeps its lease but reaches only a minority leaves the job to the rest") {
  using enum SimulatedJob::Kind;
  Tally met = run_script({.kind = elected, .workers = 3, .first_workers = 3}, 2, [](JobRun& run) {
    run.cut_off({run.job().leader()->id().process}, 20s, false);
    run.allow_steps(3);
    pass(run, 19s);
    CHECK(run.steps_done() == 6);
  });
  CHECK(met["waits of a minority"] > 0);
  CHECK(met["logged steps taken again"] == 0);
}

TEST_CASE("a member that has missed one step of a large model replays it") {
  Tally met =
      run_script({.workers = 2, .first_workers = 2, .has_ballast = true}, 24, [](JobRun& run) {
        run.allow_steps(3);
        run_events(run, 150);
        run.cut_pair(1, 2, 5s);
      });
  CHECK(met["steps replayed instead of a snapshot"] > 0);
}

}  // namespace
}  // namespace troupe::test
