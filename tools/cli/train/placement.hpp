#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/flags.hpp"

namespace troupe::cli {

/// This process's place in a job whose processes all run the same command.
struct Placement {
  /// For messages: "TF_CONFIG", "srun", "mpirun", "mpiexec", or "--etcd" without any of those.
  std::string launcher;
  int rank = 0;
  /// 0 with --etcd alone, where nobody knows it.
  int size = 0;
  int local_rank = 0;
  int local_size = 1;
  /// The cores of all ranks on this host. 0 if the launcher does not say.
  int host_cores = 0;
  /// The HOST:PORT to bind. Rank 0's port is never 0, unless `size` is.
  std::string listen;
  /// Where the others reach this process. Port 0 stands for the one that it has bound.
  std::string advertise;
  /// Rank 0's HOST:PORT. Empty under --etcd if nothing names it.
  std::string coordinator;
  /// The addresses of all ranks in order, where they are known.
  std::vector<std::string> nodes;
  /// The same on all ranks, also after one restarts, and different between jobs.
  std::string job;
};

/// Absent if this process is to train by itself, or with --workers or --connect. Throws if the
/// launcher's variables or the flags give it no place.
std::optional<Placement> find_placement(const TrainFlags& flags);

/// --threads, or else this rank's part of its host's cores.
int threads_of(const Placement& placement, const TrainFlags& flags);

/// Rotates CUDA_VISIBLE_DEVICES by the local rank, so that the same --device is another GPU for
/// each rank of a host. Call it before there is any thread or Environment.
void select_gpu(const Placement& placement, const TrainFlags& flags);

}  // namespace troupe::cli
