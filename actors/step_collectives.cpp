#include "actors/step_collectives.hpp"

#include <fmt/core.h>

#include "devices/plan/execute/metadata_collector.hpp"

namespace troupe {
namespace {

Deadline deadline_of(const Collective& request, const Backing& backing) {
  const std::chrono::duration<double> timeout(request.timeout_seconds);
  if (timeout.count() > 0 && timeout < backing.deadline - backing.now) {
    return backing.now + std::chrono::duration_cast<Deadline::duration>(timeout);
  }
  return backing.deadline;
}

ReplyPtr reply_for(std::shared_ptr<Pledge> pledge, const Backing& backing) {
  return std::make_shared<Reply>([pledge = std::move(pledge), waiter = backing.waiter,
                                  courier = backing.courier](Outcome outcome) {
    if (outcome.status.ok()) return pledge->fulfil(std::move(outcome.answer.tensors[0]));
    courier.send(waiter.step, Cancel{waiter.call, std::move(outcome.status)});
  });
}

/// Notes the collective if it succeeds, before `reply` lets the call go on.
ReplyPtr recording(ReplyPtr reply, const Collective& request, const Backing& backing) {
  if (!backing.collector) return reply;
  const RunMetadata::Activity begun{
      RunMetadata::Activity::Kind::collective,
      describe(request),
      backing.device->full_name(),
      fmt::format("group {}, instance {}", request.group_key, request.instance_key.value_or(0)),
      request.type.byte_size(),
      backing.now};
  return std::make_shared<Reply>([reply = std::move(reply), collector = backing.collector,
                                  activity = begun](Outcome outcome) mutable {
    activity.duration = Deadline::clock::now() - activity.start;
    if (outcome.status.ok()) collector->add(std::move(activity));
    reply->deliver(std::move(outcome));
  });
}

}  // namespace

std::vector<Enter> entries_for(PlanExecution::Collectives bucket, const Backing& backing) {
  std::vector<Enter> messages;
  for (auto& [request, pledge] : bucket.started) {
    const Collective* last = messages.empty() ? nullptr : &messages.back().entries->back().request;
    if (last == nullptr || last->group_key != request.group_key ||
        last->group_size != request.group_size) {
      messages.push_back({std::make_shared<std::vector<Entry>>(), backing.waiter.step});
    }
    const Deadline deadline = deadline_of(request, backing);
    ReplyPtr reply = recording(reply_for(std::move(pledge), backing), request, backing);
    messages.back().entries->push_back({.request = std::move(request),
                                        .deadline = deadline,
                                        .reply = std::move(reply),
                                        .runner = backing.runner,
                                        .holdup = backing.holdup,
                                        .budget = backing.budget});
  }
  return messages;
}

}  // namespace troupe
