#pragma once

#include <list>

#include "support/flags.hpp"
#include "support/worker_process.hpp"

namespace troupe::cli {

/// The node processes of `--workers`. There are none if `train` computes itself, or `--connect`s.
class LocalWorkers {
 public:
  LocalWorkers() = default;
  /// Returns when all of them listen.
  explicit LocalWorkers(const TrainFlags& flags);

  const std::vector<std::string>& addresses() const { return addresses_; }
  /// The pid of the worker that listens at this address, if any.
  std::optional<pid_t> pid_at(const std::string& address) const;
  /// Whether there were any, and all have ended. It gives them a moment to.
  bool have_all_ended() const;

 private:
  std::list<WorkerProcess> processes_;
  std::vector<std::string> addresses_;
};

}  // namespace troupe::cli
