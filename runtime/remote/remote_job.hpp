#pragma once

#include "runtime/eager/eager_job.hpp"
#include "runtime/remote/cluster.hpp"

namespace troupe {

/// Whether `request` may involve another process, by its device, its inputs or its transfers.
bool may_be_remote(const Request& request);

/// The task that runs a request whose inputs are ready: for an op that of its variable, and
/// otherwise the one that it names. A function that names none goes to its variables, if those are
/// on one task. All else stays in this process.
std::string target_task(const Request& request);

/// A request that may involve other processes, with all that it needs.
struct Venture {
  Venture(std::shared_ptr<Cluster> its_cluster, std::shared_ptr<const Dispatcher> its_dispatcher,
          const Request& borrowed, DefinitionPtr function)
      : cluster(std::move(its_cluster)),
        dispatcher(std::move(its_dispatcher)),
        request(borrowed, std::move(function)) {}

  std::shared_ptr<Cluster> cluster;
  std::shared_ptr<const Dispatcher> dispatcher;
  OwnedRequest request;
  Slots outputs;
  /// All but a function and inputs.
  Call terms;
  MirroringPolicy mirroring = MirroringPolicy::none;
};

/// For an executor's queue.
JobPtr remote_job(std::shared_ptr<Venture> venture);
/// Runs it, and waits. Its inputs must be ready.
void run_remotely(std::shared_ptr<Venture> venture);

}  // namespace troupe
