#pragma once

#include <variant>

#include "messages/protocols/remote_executor.hpp"
#include "messages/protocols/trainer.hpp"

// The coordinator of a training job, and its children, which connect it to the trainers. It is
// always in the process of the application that drives it.
namespace troupe {

// From the application.

/// Allows the steps up to `last`.
struct PermitSteps {
  std::int64_t last = 0;
  /// By step, if any member reads no rows of its own.
  std::map<std::int64_t, TensorsByName> batches;
};

/// Takes back the steps that no trainer has been allowed yet, and drops all evaluations. It is
/// answered with JobHalted.
struct HaltSteps {};

/// Asks for the variables after an applied step. The steps pause only until a member has set them
/// aside.
struct FetchSnapshot {
  /// Whose own copy is wanted, if any will not do.
  std::optional<std::string> member;
  Promise<Snapshot> snapshot;
  /// As in job::Serve. It needs a `member`.
  bool is_digest = false;
};

/// Has one member run `evaluate`. No steps may be under way.
struct EvaluateRows {
  std::int64_t first = 0;
  std::int64_t count = 0;
  /// If it is empty, a member reads the rows itself.
  TensorsByName rows;
  Promise<TensorsByName> outputs;
};

/// A node that asks to join. It is forgotten as soon as it does not answer.
struct OfferNode {
  std::string address;
  Promise<> accepted;
};

/// The nodes that are known to be alive. From now on, at least half of them must answer.
struct ListNodes {
  std::vector<std::string> addresses;
};

/// Dismisses all trainers with `status`. The coordinator exits when they have gone.
struct EndJob {
  Status status;
};

// From a remote trainer.

struct TrainerConnected {
  std::uint64_t token = 0;
  std::shared_ptr<Link> link;
  TrainerOpened opened;
};

struct TrainerDeclined {
  std::uint64_t token = 0;
  TrainerRefused refused;
};

// To the application.

/// The coordinator knows where the job stands, and reports the steps after `step`.
struct JobGathered {
  std::int64_t step = 0;
  /// Whether the trainers had taken steps already.
  bool is_takeover = false;
};

/// The first members have the job's state, and the steps that they had taken have been reported.
struct JobReady {};

struct MembersChanged {
  std::vector<std::string> addresses;
  bool needs_batches = false;
};

struct JobHalted {};
/// A trainer's process asks for the job to stop.
struct StopRequested {};

/// No further step will be taken. Snapshots may still be fetched.
struct JobFailed {
  Status reason;
};

/// The last event. The reason is Aborted if a later coordinator has taken over.
struct CoordinatorExited {
  Status reason;
};

using JobEvent = std::variant<TrainingStep, TrainingEvent, JobGathered, JobReady, MembersChanged,
                              JobHalted, StopRequested, JobFailed, CoordinatorExited>;

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(PermitSteps)
TROUPE_LOCAL_MESSAGE(HaltSteps)
TROUPE_LOCAL_MESSAGE(FetchSnapshot)
TROUPE_LOCAL_MESSAGE(EvaluateRows)
TROUPE_LOCAL_MESSAGE(OfferNode)
TROUPE_LOCAL_MESSAGE(ListNodes)
TROUPE_LOCAL_MESSAGE(EndJob)
TROUPE_LOCAL_MESSAGE(TrainerConnected)
TROUPE_LOCAL_MESSAGE(TrainerDeclined)

namespace troupe {

using JobCoordinatorActor =
    Accepts<PacketArrived, PermitSteps, HaltSteps, FetchSnapshot, EvaluateRows, OfferNode,
            ListNodes, EndJob, TrainerConnected, TrainerDeclined, LinkLost, Timer>;

/// The coordinator's end of one connection to a trainer. Its exit is the loss of that trainer.
using RemoteTrainerActor = Accepts<NodeConnected, TrainerOpened, TrainerRefused, LinkLost, Timer>;

}  // namespace troupe
