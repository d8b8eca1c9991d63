#include "runtime/remote/switchboard.hpp"

#include <algorithm>

#include "devices/ops/communication/transfer.hpp"
#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "runtime/remote/kept.hpp"
#include "troupe_orders.pb.h"

namespace troupe {
namespace {

/// Unique in the process, so that no context mistakes another's rendezvous for its own.
std::uint64_t next_channel() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

Status cleaned_up() {
  return {Code::aborted, "the rendezvous was dropped"};
}

}  // namespace

RendezvousPtr Switchboard::make(std::uint64_t channel) {
  const auto router = [weak = weak_from_this(), channel](const std::string& key,
                                                         const std::optional<Tensor>& value) {
    const auto self = weak.lock();
    return self && self->route(channel, key, value);
  };
  return std::make_shared<const SharedRendezvous>(
      SharedRendezvous{.owned = session_->open_rendezvous(),
                       .channel = channel,
                       .router = std::make_shared<const Router>(router),
                       .twins = std::make_shared<Twins>()});
}

RendezvousPtr Switchboard::open() {
  const RendezvousPtr made = make(next_channel());
  RendezvousPtr listed(made.get(), [weak = weak_from_this(), made](const SharedRendezvous*) {
    const auto self = weak.lock();
    if (!self) return;
    const std::scoped_lock lock(self->mutex_);
    self->opened_.erase(made->channel);
  });
  const std::scoped_lock lock(mutex_);
  opened_[made->channel] = listed;
  return listed;
}

bool Switchboard::has_opened(std::uint64_t channel) const {
  const std::scoped_lock lock(mutex_);
  return opened_.contains(channel);
}

RendezvousPtr Switchboard::hold(std::uint64_t channel) {
  std::unique_lock lock(mutex_);
  if (const auto found = held_.find(channel); found != held_.end()) return found->second;
  lock.unlock();
  // Making one lends the thread to actors, and so must not hold the lock.
  const RendezvousPtr made = make(channel);
  lock.lock();
  if (std::ranges::count(released_, channel) > 0) throw Error(cleaned_up());
  if (held_.size() >= max_held) {
    fail(Code::resource_exhausted, "the session has {} rendezvous already", max_held);
  }
  return held_.try_emplace(channel, made).first->second;
}

void Switchboard::release(std::uint64_t channel) {
  std::unique_lock lock(mutex_);
  if (released_.size() == max_held) released_.pop_front();
  released_.push_back(channel);
  const auto entry = held_.extract(channel);
  lock.unlock();
  if (entry) SessionHandle::abort(*entry.mapped()->owned, cleaned_up());
}

void Switchboard::add_route(const std::string& task, const LinkPtr& link) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(routes_, [](const auto& entry) { return entry.second.expired(); });
  routes_[task] = link;
}

RendezvousPtr Switchboard::find(std::uint64_t channel) {
  RendezvousPtr found;
  if (task_ != local_task) {
    // A value may come before the order that receives it, or after its call has failed.
    attempt([&] { found = hold(channel); });
    return found;
  }
  const std::scoped_lock lock(mutex_);
  if (const auto entry = opened_.find(channel); entry != opened_.end())
    found = entry->second.lock();
  return found;
}

void Switchboard::take(Packet packet) {
  schema::Delivery delivery;
  parse_message(packet.header, delivery, "a delivery");
  require(packet.tensors.size() == 1 || !packet.drop_status.ok(), "a delivery has {} values",
          packet.tensors.size());
  if (const RendezvousPtr rendezvous = find(delivery.channel())) {
    packet.tensors.resize(1);
    SessionHandle::deliver(*rendezvous->owned, delivery.key(), std::move(packet.tensors[0]),
                           std::move(packet.drop_status));
  }
}

bool Switchboard::route(std::uint64_t channel, const std::string& key,
                        const std::optional<Tensor>& value) {
  LinkPtr link;
  std::unique_lock lock(mutex_);
  if (routes_.empty()) return false;
  const auto [source, destination] = tasks_of_transfer(key);
  require((value ? source : destination) == task_, "{} cannot {} a device of {}", task_,
          value ? "send from" : "receive into", value ? source : destination);
  if (destination == task_) return false;
  if (const auto found = routes_.find(destination); found != routes_.end()) {
    link = found->second.lock();
  }
  lock.unlock();
  if (!link) fail(Code::unavailable, "{} has no link to {}", task_, destination);
  schema::Delivery delivery;
  delivery.set_channel(channel);
  delivery.set_key(key);
  link->send({static_cast<std::uint64_t>(Cargo::delivery),
              delivery.SerializeAsString(),
              {to_host(value.value())}});
  return true;
}

}  // namespace troupe
