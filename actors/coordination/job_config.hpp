#pragma once

#include "messages/protocols/coordinator.hpp"
#include "messages/protocols/job_messages.hpp"
#include "messages/protocols/node.hpp"

namespace troupe {

/// What a coordinator is started with.
struct JobConfig {
  job::Load load;
  /// The state to start from, unless the trainers have a later one.
  std::int64_t first_step = 0;
  TensorsByName first_variables;

  /// The workers to connect to, again and again if they are lost.
  std::vector<std::string> nodes;
  /// Whether they are all that are alive, as in ListNodes.
  bool has_live_nodes = false;
  /// The worker that has this address is on `local_node`, in this process.
  std::string local_address;
  RemoteNode local_node;
  /// These three are as in OpenTrainer.
  std::string job;
  JobIdentity identity;
  std::uint64_t term = 1;
  /// Whether the job fails unless all `nodes` take its first state.
  bool needs_all_nodes = false;

  /// The rows of each batch, if trainers may read their own. Otherwise 0.
  std::int64_t batch_rows = 0;
  int min_members = 1;
  /// How many workers a job that has not begun waits for, up to the timeout.
  int expected_members = 0;
  bool collects_metadata = false;
  TimePoint::duration timeout{};
  /// For one attempt to reach a worker.
  TimePoint::duration connect_timeout{};

  /// Called in the coordinator's handlers, and must not wait.
  std::function<void(JobEvent)> emit;
};

}  // namespace troupe
