#pragma once

#include <memory>

#include "messages/protocols/caf.hpp"
#include "troupe/node_report.hpp"

// How actors are inspected.
namespace troupe {

class ReportBuilder;

TROUPE_FIELDS(NodeReport::Wait, x.what, x.age, x.detail)
TROUPE_FIELDS(NodeReport::Actor, x.id, x.parent, x.kind, x.state, x.queue, x.waits)
TROUPE_FIELDS(NodeReport::Exit, x.actor, x.kind, x.state, x.reason, x.age)
TROUPE_FIELDS(NodeReport::Device, x.name, x.threads, x.busy, x.waiting_runs, x.bytes_in_use,
              x.failure)
TROUPE_FIELDS(NodeReport::Totals, x.steps, x.failed_steps, x.collectives, x.bytes_sent,
              x.bytes_received)
TROUPE_FIELDS(NodeReport, x.actors, x.omitted_actors, x.exits, x.devices, x.peers, x.totals,
              x.running_steps, x.sessions, x.session_bytes, x.uptime, x.is_draining)
TROUPE_FIELDS(ActorMessage, x.kind, x.duration)

/// The response to an Inspect.
struct InspectResult {
  Status status;
  NodeReport report;
};
TROUPE_FIELDS(InspectResult, x.status, x.report)

using InspectorActor = Accepts<InspectResult>;

/// To a node: asks all its actors, or gives `message` to one of them and asks only that actor.
struct Inspect {
  InspectorActor inspector;
  /// The id of one actor, or 0 for all.
  std::uint64_t actor = 0;
  ActorMessage message;
};
TROUPE_FIELDS(Inspect, x.inspector, x.actor, x.message)

/// An inspection on its way down the tree. Every actor takes it, as every actor takes an exit.
struct InspectChild {
  std::shared_ptr<ReportBuilder> report;
  std::uint64_t parent = 0;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(InspectChild)
