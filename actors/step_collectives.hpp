#pragma once

#include "actors/collectives/entry.hpp"
#include "actors/courier.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "messages/protocols/member.hpp"

namespace troupe {

/// What a step lends to the collectives that one of its parts has started.
struct Backing {
  Waiter waiter;
  Courier courier;
  Deadline now;
  Deadline deadline;
  std::shared_ptr<Runner> runner;
  std::shared_ptr<Holdup> holdup;
  MemoryBudget::Ptr budget;
  /// May be null.
  std::shared_ptr<MetadataCollector> collector;
  const Device* device = nullptr;
};

/// The messages that take `bucket` to its members, one for each run of collectives in one group. A
/// result fulfils its pledge, and a failure cancels the step.
std::vector<Enter> entries_for(PlanExecution::Collectives bucket, const Backing& backing);

}  // namespace troupe
