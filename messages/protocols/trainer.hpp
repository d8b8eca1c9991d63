#pragma once

#include "messages/protocols/group.hpp"
#include "troupe/training_step.hpp"

// The trainer, which is one worker's part of a training job. Most of what its coordinator tells it
// travels on a link, as job_messages.hpp describes.
namespace troupe {

/// Identifies a replica's variables. Two replicas with equal versions have equal values, and the
/// greater version is the one to go on from.
struct StateVersion {
  /// The coordinator's term and the group's epoch in which the last step was taken.
  std::uint64_t term = 0;
  std::uint64_t epoch = 0;
  /// The number of steps applied, or -1 if there are no variables.
  std::int64_t step = -1;

  bool exists() const { return step >= 0; }
  friend auto operator<=>(const StateVersion&, const StateVersion&) = default;
};
TROUPE_FIELDS(StateVersion, x.term, x.epoch, x.step)

using TensorsByName = std::map<std::string, Tensor>;

struct Snapshot {
  StateVersion version;
  TensorsByName variables;
};

/// From the coordinator: the group of an epoch. It is the one order that cannot take the link,
/// because it has an actor's handle.
struct JoinEpoch {
  /// The token of the coordinator's link.
  std::uint64_t token = 0;
  std::uint64_t epoch = 0;
  JoinGroup join;
};
TROUPE_FIELDS(JoinEpoch, x.token, x.epoch, x.join)

/// A trainer, as its coordinator sees it.
using RemoteTrainer = Accepts<JoinEpoch>;

/// From a trainer that has accepted a coordinator, which now connects the link.
struct TrainerOpened {
  RemoteTrainer trainer;
  /// As in SessionOpened.
  Address advertised;
};
TROUPE_FIELDS(TrainerOpened, x.trainer, x.advertised)

struct TrainerRefused {
  /// Aborted if it has had a coordinator of a later term, and FailedPrecondition if it belongs to
  /// another job.
  Status reason;
  bool has_state = false;
};
TROUPE_FIELDS(TrainerRefused, x.reason, x.has_state)

/// From a coordinator to a node, which passes it on to the job's trainer, and starts one if needed.
struct OpenTrainer {
  Accepts<TrainerOpened, TrainerRefused> client;
  /// Tells a node's trainers apart.
  std::string job;
  /// If it is not empty, and the node's application hosts a trainer, that one is meant.
  JobIdentity identity;
  std::uint64_t term = 0;
  /// The token of the link between the two.
  std::uint64_t token = 0;
  /// Whether the coordinator is in the trainer's own process.
  bool is_local = false;
};
TROUPE_FIELDS(OpenTrainer, x.client, x.job, x.identity, x.term, x.token)

// From this process.

/// From a compute thread or a step: the trainer's one piece of work has ended.
struct WorkDone {
  Status status;
  std::vector<Tensor> outputs;
};

/// From the reader's thread.
struct RowsRead {
  Status status;
  TensorsByName rows;
};

/// From the node's drain gate.
struct DrainBegun {};

/// From the application: asks the coordinator to stop the job.
struct RequestStop {};

/// From the application.
struct ReadSnapshot {
  Promise<Snapshot> snapshot;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(WorkDone)
TROUPE_LOCAL_MESSAGE(RowsRead)
TROUPE_LOCAL_MESSAGE(DrainBegun)
TROUPE_LOCAL_MESSAGE(RequestStop)
TROUPE_LOCAL_MESSAGE(ReadSnapshot)

namespace troupe {

using TrainerActor = AlsoAccepts<RemoteTrainer, PacketArrived, WorkDone, RowsRead, LinkLost,
                                 OpenTrainer, DrainBegun, RequestStop, ReadSnapshot, Timer>;

class TrainerHost;

/// Makes a node start the trainer of its own application, which outlives any coordinator.
struct HostTrainer {
  std::shared_ptr<TrainerHost> host;
  Promise<TrainerActor> started;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(HostTrainer)
