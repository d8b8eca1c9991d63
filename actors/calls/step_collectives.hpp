#pragma once

#include "actors/collectives/collective_call.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "messages/protocols/member.hpp"

namespace troupe {

/// What the collectives that a step starts need from that step.
struct CollectiveContext {
  Waiter waiter;
  TimePoint now;
  const CallContext& call;
  std::shared_ptr<Runner> runner;
  std::shared_ptr<StallReason> stall_reason;
  const Device* device = nullptr;
};

/// The messages that take `bucket` to its members: one for each run of consecutive collectives in
/// the same group. The failure of any of them cancels the step.
std::vector<StartCollectives> start_messages_for(PlanExecution::Collectives bucket,
                                                 const CollectiveContext& context);

}  // namespace troupe
