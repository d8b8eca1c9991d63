#include "actors/calls/step_collectives.hpp"

#include "actors/caf/send.hpp"
#include "actors/calls/collective_tape.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

TimePoint deadline_of(const Collective& request, const CollectiveContext& context) {
  const std::chrono::duration<double> timeout(request.timeout_seconds);
  if (timeout.count() > 0 && timeout < context.call.deadline - context.now) {
    return context.now + std::chrono::duration_cast<TimePoint::duration>(timeout);
  }
  return context.call.deadline;
}

/// Records a successful collective in the call's metadata, before `result` lets the call go on.
Promise<Tensor> with_recording(Promise<Tensor> result, const Collective& request,
                               const CollectiveContext& context) {
  if (!context.call.collector) return result;
  const RunMetadata::Activity begun{
      RunMetadata::Activity::Kind::collective,
      describe(request),
      context.device->full_name(),
      fmt::format("group {}, instance {}", request.group_key, request.instance_key.value_or(0)),
      request.type.byte_size(),
      context.now};
  return Promise<Tensor>::make([result = std::move(result), collector = context.call.collector,
                                activity = begun](const Status& status, Tensor& value) mutable {
    if (!status.ok()) return result.set_status(status);
    activity.duration = TimePoint::clock::now() - activity.start;
    collector->add(std::move(activity));
    result.set_value(std::move(value));
  });
}

}  // namespace

std::vector<StartCollectives> start_messages_for(PlanExecution::Collectives bucket,
                                                 const CollectiveContext& context) {
  std::vector<StartCollectives> messages;
  for (auto& [request, result] : bucket.started) {
    result.future().then([waiter = context.waiter](const Status& status) {
      if (!status.ok()) send_inline(waiter.step, Cancel{waiter.call, status});
    });
    if (context.call.tape && context.call.tape->intercept(request, result)) continue;
    const Collective* last = messages.empty() ? nullptr : &messages.back().calls->back().request;
    if (last == nullptr || last->group_key != request.group_key ||
        last->group_size != request.group_size) {
      messages.push_back({std::make_shared<std::vector<CollectiveCall>>(), context.waiter.step});
    }
    const TimePoint deadline = deadline_of(request, context);
    Promise<Tensor> recorded = with_recording(std::move(result), request, context);
    messages.back().calls->push_back({.request = std::move(request),
                                      .deadline = deadline,
                                      .result = std::move(recorded),
                                      .runner = context.runner,
                                      .owner = context.call.id,
                                      .stall_reason = context.stall_reason,
                                      .budget = context.call.budget});
  }
  return messages;
}

}  // namespace troupe
