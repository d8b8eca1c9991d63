#pragma once

#include "messages/core/memory_budget.hpp"
#include "messages/protocols/common.hpp"
#include "troupe/policies.hpp"

// What travels with a call, and the two-phase commit of a call that spans processes.
namespace troupe {

class CollectiveTape;
class MetadataCollector;
class StepContainer;
struct SharedRendezvous;

/// From a coordinator: every part has voted to commit, so this one stores its variables.
struct Commit {
  CallId call = 0;
};
using ParticipantActor = Accepts<Commit>;

/// From a part that has computed. With OK, the part is ready to commit, and from then on ends only
/// when its coordinator says so. With an error, it asks the coordinator to abort the whole call.
struct Vote {
  CallId call = 0;
  Status status;
  ParticipantActor participant;
};
using CoordinatorActor = Accepts<Vote>;

/// All that a call has besides its op or function and its inputs.
struct CallContext {
  /// Unique within the session.
  CallId id = 0;
  TimePoint deadline;
  std::stop_token stop;
  /// Set when the call has ended. After a success, its outputs have been filled by then.
  Promise<> done;
  /// The thread of a caller that waits. Without one, the node's compute threads do the work.
  std::shared_ptr<Runner> runner;
  /// The step that the call is a part of, if any. That step's exit cancels the call.
  caf::actor parent;
  /// On a node: the id of the client's step that the call is a part of, for reports.
  std::uint64_t client_parent = 0;
  /// If set, the call votes when it has computed, and changes variables only after a Commit.
  CoordinatorActor coordinator;
  /// If null, the call has a container of its own.
  std::shared_ptr<StepContainer> container;
  /// For Send and Recv ops. If null, the call has a rendezvous of its own.
  std::shared_ptr<const SharedRendezvous> rendezvous;
  /// For the values that the parts of a distributed call exchange.
  std::shared_ptr<const SharedRendezvous> cross_task_rendezvous;
  /// Null unless metadata is being collected.
  std::shared_ptr<MetadataCollector> collector;
  /// What the call's tensors count against, if anything.
  MemoryBudget::Ptr budget;
  MirroringPolicy mirroring = MirroringPolicy::none;
  /// Records the results of the call's collectives, or supplies them. It may be null.
  std::shared_ptr<CollectiveTape> tape;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Commit)
TROUPE_LOCAL_MESSAGE(Vote)
