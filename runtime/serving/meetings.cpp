#include "runtime/serving/meetings.hpp"

namespace troupe {

void Meetings::open(CallId order, const schema::Order::Meet& meet) {
  if (meetings_.size() >= max_links && !meetings_.contains(meet.task())) {
    fail(Code::resource_exhausted, "the session has links to {} tasks already", max_links);
  }
  require(meet.task() != local_task, "{} is the client", meet.task());
  const auto lose = [counter = std::weak_ptr(counter_), order,
                     name = meet.name()](const Status& why) {
    if (const auto open = counter.lock()) {
      open->conclude(order, {Code::unavailable, fmt::format("lost {}: {}", name, why.message)});
    }
  };
  const auto take = [switchboard = std::weak_ptr(switchboard_), lose](Packet packet) {
    const auto open = switchboard.lock();
    if (!open) return;
    if (const Status status = attempt([&] { open->take(std::move(packet)); }); !status.ok()) {
      lose(status);
    }
  };
  const Link::Events events{take, lose, budget_};
  LinkPtr link = meet.address().empty()
                     ? transport_->accept(meet.token(), events)
                     : transport_->connect(Address::parse(meet.address()), meet.token(), events);
  switchboard_->add_route(meet.task(), link);
  const Meeting replaced = std::exchange(meetings_[meet.task()], {order, std::move(link)});
  if (replaced.link) counter_->conclude(replaced.order, {Code::aborted, "the link was replaced"});
}

}  // namespace troupe
