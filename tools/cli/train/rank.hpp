#pragma once

#include "train/interruption.hpp"
#include "train/placement.hpp"

namespace troupe::cli {

/// Runs one process of a job whose processes all have the same command. It is a worker throughout,
/// and also the coordinator if it has rank 0, or under --etcd while it holds the lease.
void run_rank(const TrainFlags& flags, const Placement& placement, Interruption& interruption);

}  // namespace troupe::cli
