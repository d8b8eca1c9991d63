#include "actors/step_collectives.hpp"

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

}  // namespace

std::vector<Enter> entries_for(Run::Collectives bucket, const Backing& backing) {
  std::vector<Enter> messages;
  for (auto& [request, pledge] : bucket.started) {
    const Collective* last = messages.empty() ? nullptr : &messages.back().entries->back().request;
    if (last == nullptr || last->group_key != request.group_key ||
        last->group_size != request.group_size) {
      messages.push_back({std::make_shared<std::vector<Entry>>(), backing.waiter.step});
    }
    const Deadline deadline = deadline_of(request, backing);
    messages.back().entries->push_back({.request = std::move(request),
                                        .deadline = deadline,
                                        .reply = reply_for(std::move(pledge), backing),
                                        .runner = backing.runner,
                                        .holdup = backing.holdup,
                                        .budget = backing.budget});
  }
  return messages;
}

}  // namespace troupe
