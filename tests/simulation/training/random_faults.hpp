#pragma once

#include "tests/simulation/training/job_run.hpp"

namespace troupe::test {

SimulatedJob::Options pick_job(World& world);
/// Injects up to seven faults, at any event, and meanwhile uses the job as an application would.
void inject_random_faults(JobRun& run);

}  // namespace troupe::test
