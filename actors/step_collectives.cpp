#include "actors/step_collectives.hpp"

#include <fmt/core.h>

#include "devices/plan/execute/metadata_collector.hpp"

namespace troupe {
namespace {

Deadline deadline_of(const Collective& request, const CollectiveContext& context) {
  const std::chrono::duration<double> timeout(request.timeout_seconds);
  if (timeout.count() > 0 && timeout < context.deadline - context.now) {
    return context.now + std::chrono::duration_cast<Deadline::duration>(timeout);
  }
  return context.deadline;
}

ReplyPtr reply_for(std::shared_ptr<Pledge> pledge, const CollectiveContext& context) {
  return std::make_shared<Reply>([pledge = std::move(pledge), waiter = context.waiter,
                                  courier = context.courier](Outcome outcome) {
    if (outcome.status.ok()) return pledge->fulfil(std::move(outcome.answer.tensors[0]));
    courier.send(waiter.step, Cancel{waiter.call, std::move(outcome.status)});
  });
}

/// Records a successful collective in the trace, before `reply` lets the call go on.
ReplyPtr recording(ReplyPtr reply, const Collective& request, const CollectiveContext& context) {
  if (!context.collector) return reply;
  const RunMetadata::Activity begun{
      RunMetadata::Activity::Kind::collective,
      describe(request),
      context.device->full_name(),
      fmt::format("group {}, instance {}", request.group_key, request.instance_key.value_or(0)),
      request.type.byte_size(),
      context.now};
  return std::make_shared<Reply>([reply = std::move(reply), collector = context.collector,
                                  activity = begun](Outcome outcome) mutable {
    activity.duration = Deadline::clock::now() - activity.start;
    if (outcome.status.ok()) collector->add(std::move(activity));
    reply->deliver(std::move(outcome));
  });
}

}  // namespace

std::vector<StartCollectives> start_messages_for(PlanExecution::Collectives bucket,
                                                 const CollectiveContext& context) {
  std::vector<StartCollectives> messages;
  for (auto& [request, pledge] : bucket.started) {
    const Collective* last = messages.empty() ? nullptr : &messages.back().calls->back().request;
    if (last == nullptr || last->group_key != request.group_key ||
        last->group_size != request.group_size) {
      messages.push_back({std::make_shared<std::vector<CollectiveCall>>(), context.waiter.step});
    }
    const Deadline deadline = deadline_of(request, context);
    ReplyPtr reply = recording(reply_for(std::move(pledge), context), request, context);
    messages.back().calls->push_back({.request = std::move(request),
                                      .deadline = deadline,
                                      .reply = std::move(reply),
                                      .runner = context.runner,
                                      .stall_reason = context.stall_reason,
                                      .budget = context.budget});
  }
  return messages;
}

}  // namespace troupe
