#include "actors/order_desk.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "devices/plan/loaded_module.hpp"
#include "messages/fail.hpp"
#include "messages/wire_codec.hpp"

namespace troupe {

/// The client's modules. Compute threads add to it.
class OrderDesk::Shelf {
 public:
  using Entry = std::shared_ptr<const LoadedModule>;

  /// Holds a place, so that a release which overtakes the loading still has its effect.
  void reserve(CallId id) {
    const std::scoped_lock lock(mutex_);
    if (modules_.size() >= max_modules) {
      fail(Code::resource_exhausted, "the session holds {} models already", max_modules);
    }
    modules_[id] = nullptr;
  }

  void put(CallId id, Entry module) {
    const std::scoped_lock lock(mutex_);
    if (modules_.contains(id)) modules_[id] = std::move(module);
  }

  void remove(CallId id) {
    const std::scoped_lock lock(mutex_);
    modules_.erase(id);
  }

  Entry get(CallId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = modules_.find(id);
    if (found == modules_.end() || !found->second) fail(Code::not_found, "no model {}", id);
    return found->second;
  }

 private:
  std::mutex mutex_;
  std::map<CallId, Entry> modules_;
};

OrderDesk::OrderDesk(ServicesPtr services, LinkPtr link, Ports ports)
    : services_(std::move(services)),
      link_(std::move(link)),
      ports_(std::move(ports)),
      shelf_(std::make_shared<Shelf>()) {}

void OrderDesk::take(Order order, Deadline now) {
  const auto timeout = std::clamp<Deadline::duration>(std::chrono::nanoseconds(order.timeout_ns),
                                                      {}, Deadline::max() - now);
  const auto stop = std::make_shared<std::stop_source>();
  std::erase_if(stops_, [](const auto& entry) { return entry.second.expired(); });
  stops_[order.id] = stop;
  orders_.push_back({std::move(order), now + timeout, stop});
  pair_up();
}

void OrderDesk::take(Parcel parcel) {
  parcels_.push_back(std::move(parcel));
  pair_up();
}

void OrderDesk::cancel(CallId id) {
  const auto found = stops_.find(id);
  if (found == stops_.end()) return;
  if (const auto stop = found->second.lock()) stop->request_stop();
}

void OrderDesk::pair_up() {
  if (orders_.size() + parcels_.size() > max_unpaired) {
    fail(Code::resource_exhausted, "the client has {} orders under way", max_unpaired);
  }
  if (orders_.empty() || parcels_.empty()) return;
  const Unpaired entry = std::move(orders_.front());
  Parcel parcel = std::move(parcels_.front());
  orders_.pop_front();
  parcels_.pop_front();
  require(parcel.key == entry.order.id, "order {} came with parcel {}", entry.order.id, parcel.key);
  std::shared_ptr<void> receipt;
  Status status = attempt([&] { receipt = services_->admission->admit(); });
  const ReplyPtr reply = reply_to(entry, receipt);
  if (status.ok()) status = attempt([&] { fill(entry, std::move(parcel), reply); });
  if (!status.ok()) reply->deliver({status});
}

void OrderDesk::fill(const Unpaired& entry, Parcel parcel, const ReplyPtr& reply) {
  const Order& order = entry.order;
  const auto call = [&] {
    return Call{.id = order.id,
                .function = shelf_->get(order.module)->function(order.name),
                .inputs = std::move(parcel.tensors),
                .deadline = entry.deadline,
                .reply = reply,
                .stop = entry.stop->get_token()};
  };
  const auto push = [&](JobPtr job) { ports_.queue->push(job); };
  switch (order.kind) {
    case Order::Kind::define:
      shelf_->reserve(order.id);
      return compute(reply, [shelf = shelf_, id = order.id, parcel = std::move(parcel),
                             placement = services_->placement(DeviceName::parse(order.name))] {
        shelf->put(id, std::make_shared<const LoadedModule>(decode_module(parcel), placement));
        return Parcel();
      });
    case Order::Kind::release: shelf_->remove(order.module); return reply->deliver({});
    case Order::Kind::read_variables:
      return compute(reply, [module = shelf_->get(order.module)] {
        return encode_module({.variables = module->values()});
      });
    case Order::Kind::call: return ports_.start(call());
    case Order::Kind::enqueue: return push(call_job(call()));
    case Order::Kind::sync:
      return push(barrier_job(Job::Kind::report, entry.deadline, entry.stop->get_token(), reply));
  }
  fail(Code::invalid_argument, "order {} is of an unknown kind", order.id);
}

ReplyPtr OrderDesk::reply_to(const Unpaired& entry, const std::shared_ptr<void>& receipt) const {
  return std::make_shared<Reply>([id = entry.order.id, stop = entry.stop, receipt,
                                  link = std::weak_ptr(link_),
                                  refuse = ports_.refuse](Outcome outcome) {
    if (!outcome.status.ok()) return refuse(id, std::move(outcome.status));
    outcome.answer.key = id;
    outcome.answer.receipt = receipt;
    if (const LinkPtr open = link.lock()) open->send(std::move(outcome.answer));
  });
}

void OrderDesk::compute(const ReplyPtr& reply, std::function<Parcel()> work) const {
  services_->compute->post([reply, work = std::move(work)] {
    Outcome outcome;
    outcome.status = attempt([&] { outcome.answer = work(); });
    reply->deliver(std::move(outcome));
  });
}

}  // namespace troupe
