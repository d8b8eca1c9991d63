#include "runtime/context_core.hpp"

#include "actors/waiting_caller.hpp"
#include "messages/fail.hpp"
#include "runtime/local_devices.hpp"
#include "runtime/partition.hpp"

namespace troupe {
namespace {

// Long enough to mean "no limit", and short enough not to overflow the clock.
constexpr Timeout max_timeout = std::chrono::years(10);

}  // namespace

Deadline deadline_after(Timeout timeout) {
  require(timeout.count() > 0, "a timeout must be positive, got {} s", timeout.count());
  return Deadline::clock::now() +
         std::chrono::duration_cast<Deadline::duration>(std::min(timeout, max_timeout));
}

ContextCore::ContextCore(const ContextOptions& options)
    : host_({find_local_devices(options.threads), split_across_devices}) {}

std::string ContextCore::connect(const Address& address, Deadline deadline) {
  const std::scoped_lock one_at_a_time(connecting_);
  const std::string task = fmt::format("/job:worker/task:{}", peers().size());
  auto peer = host_.connect(address, fmt::format("{} at {}", task, to_string(address)), deadline);
  const std::scoped_lock lock(mutex_);
  peers_.push_back(std::move(peer));
  return task;
}

Peer* ContextCore::peer_of(const DeviceName& name) const {
  if (DeviceName{name.job, name.replica, name.task}.selects({"localhost", 0, 0})) return nullptr;
  const std::scoped_lock lock(mutex_);
  const std::size_t task = name.task.value_or(0);
  require(DeviceName{name.job, name.replica}.selects({"worker", 0}) && task < peers_.size(),
          "there is no device {}: {} tasks of job 'worker' are connected", to_string(name),
          peers_.size());
  return peers_[task].get();
}

std::vector<Peer*> ContextCore::peers() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Peer*> all;
  for (const auto& peer : peers_) all.push_back(peer.get());
  return all;
}

Parcel ContextCore::ask(Peer& peer, Order& order, Parcel parcel, Deadline deadline) {
  const auto caller = std::make_shared<WaitingCaller>();
  order.id = next_id();
  peer.send(order, std::move(parcel), deadline, caller->reply());
  return caller->wait();
}

}  // namespace troupe
