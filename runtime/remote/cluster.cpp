#include "runtime/remote/cluster.hpp"

#include <thread>

#include "actors/errand.hpp"
#include "messages/fail.hpp"
#include "messages/random_token.hpp"

namespace troupe {
namespace {

constexpr std::chrono::milliseconds retry_interval{50};
// Long enough to mean "no limit", and short enough not to overflow the clock.
constexpr std::chrono::years longest{10};

Deadline::duration checked_lease(Timeout lease) {
  require(lease.count() == 0 || lease.count() >= 0.1,
          "a lease must be 0 or at least 0.1 s, got {} s", lease.count());
  return std::chrono::duration_cast<Deadline::duration>(std::min<Timeout>(lease, longest));
}

void post_meeting(Peer& peer, const Peer& other, std::uint64_t token, bool dials,
                  const Tripwire::Ptr& lost) {
  Errand errand{.deadline = Deadline::clock::now() + longest};
  schema::Order::Meet& meet = *errand.order.mutable_meet();
  meet.set_task(other.task());
  meet.set_name(other.name());
  meet.set_token(token);
  if (dials) meet.set_address(to_string(other.advertised()));
  errand.answered = [lost](const Status& status, const auto&, const auto&) {
    require(!status.ok(), "a link has ended without a reason");
    lost->trip(status);
  };
  peer.send(std::move(errand));
}

}  // namespace

Cluster::Cluster(std::shared_ptr<SessionHandle> session, const ContextOptions& options)
    : session_(std::move(session)),
      switchboard_(std::make_shared<Switchboard>(session_, std::string(local_task))),
      lease_(checked_lease(options.lease)),
      soft_placement_(options.soft_placement) {}

std::uint64_t Cluster::id() const {
  const std::scoped_lock lock(mutex_);
  return peers_.empty() ? 0 : id_;
}

PeerPtr Cluster::open_session(const std::string& task, const Address& address, Deadline deadline) {
  std::unique_lock lock(mutex_);
  while (id_ == 0) id_ = random_token();
  const SessionTerms terms{id_, task, ++generation_, std::chrono::nanoseconds(lease_).count(),
                           soft_placement_};
  lock.unlock();
  auto peer =
      std::make_shared<Peer>(task, address, [weak = std::weak_ptr(switchboard_)](Packet packet) {
        if (const auto switchboard = weak.lock()) switchboard->take(std::move(packet));
      });
  session_->connect(peer, terms, lease_ / 2, deadline);
  switchboard_->add_route(task, peer->link());
  lock.lock();
  if (id_ != terms.context) {
    lock.unlock();
    peer->lose({Code::cancelled, "the cluster was closed"});
    throw Error(peer->lost()->reason());
  }
  peers_[task] = peer;
  is_used_ = true;
  return peer;
}

std::string Cluster::connect(const Address& address, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const int index = next_worker_++;
  lock.unlock();
  const std::string task = to_string(DeviceName{.job = "worker", .task = index});
  try {
    return open_session(task, address, deadline)->task();
  } catch (...) {
    lock.lock();
    if (next_worker_ == index + 1) next_worker_ = index;
    throw;
  }
}

void Cluster::await(const std::string& task, const Address& address, Deadline deadline) {
  if (const DeviceName name = DeviceName::parse(task); name.job == "worker") {
    const std::scoped_lock lock(mutex_);
    next_worker_ = std::max(next_worker_, name.task.value() + 1);
  }
  while (true) {
    const Status status = attempt([&] { open_session(task, address, deadline); });
    if (status.ok()) return;
    // The last try is left time to be refused, so that its error says more than "too late".
    if (status.code != Code::unavailable ||
        Deadline::clock::now() + 4 * retry_interval > deadline) {
      throw Error(status);
    }
    std::this_thread::sleep_for(retry_interval);
  }
}

PeerPtr Cluster::peer_named(std::string_view task) const {
  PeerPtr peer = peer_of(DeviceName::parse(task));
  require(peer != nullptr, "'{}' is not a connected node", task);
  return peer;
}

void Cluster::reconnect(std::string_view task, Deadline deadline) {
  const PeerPtr old = peer_named(task);
  old->lose({Code::aborted, old->name() + " is being connected again"});
  const PeerPtr peer = open_session(old->task(), old->address(), deadline);
  const bool has_restarted = peer->devices()[0].incarnation != old->devices()[0].incarnation;
  old->amend_loss(
      {Code::aborted, fmt::format("{} has {}, and what it held before is gone", old->name(),
                                  has_restarted ? "restarted" : "a new session")});
}

void Cluster::disconnect(std::string_view task) {
  const PeerPtr peer = peer_named(task);
  peer->lose({Code::unavailable, peer->name() + " was disconnected"});
  const std::scoped_lock lock(mutex_);
  peers_.erase(peer->task());
  queueing_.erase(peer);
}

void Cluster::close(const Status& reason) {
  std::unique_lock lock(mutex_);
  const auto closed = std::exchange(peers_, {});
  queueing_.clear();
  id_ = 0;
  next_worker_ = 0;
  lock.unlock();
  for (const auto& [task, peer] : closed) peer->lose(reason);
}

PeerPtr Cluster::peer_of(const DeviceName& name) const {
  if (name.is_local()) return nullptr;
  const std::string task = name.task_name();
  const std::scoped_lock lock(mutex_);
  const auto found = peers_.find(task);
  if (found == peers_.end()) {
    fail(Code::invalid_argument, "there is no device {}: it is on none of the {} tasks connected",
         to_string(name), peers_.size());
  }
  return found->second;
}

std::vector<PeerPtr> Cluster::peers() const {
  std::vector<PeerPtr> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [task, peer] : peers_) all.push_back(peer);
  std::ranges::sort(all, {}, [](const PeerPtr& peer) {
    const DeviceName name = DeviceName::parse(peer->task());
    return std::pair(name.job, name.task);
  });
  return all;
}

Tripwire::Ptr Cluster::introduce(const PeerPtr& one, const PeerPtr& other) {
  const std::scoped_lock lock(introducing_);
  const std::pair<PeerPtr, PeerPtr> pair =
      std::minmax(one, other, [](const auto& a, const auto& b) { return a->task() < b->task(); });
  const auto found = introductions_.find(pair);
  if (found != introductions_.end() && !found->second->has_tripped()) return found->second;
  std::erase_if(introductions_, [](const auto& entry) { return entry.second->has_tripped(); });
  const Tripwire::Ptr lost = introductions_[pair] = std::make_shared<Tripwire>();
  const std::uint64_t token = random_token();
  post_meeting(*pair.first, *pair.second, token, false, lost);
  post_meeting(*pair.second, *pair.first, token, true, lost);
  return lost;
}

void Cluster::note_queued_call(const PeerPtr& peer) {
  const std::scoped_lock lock(mutex_);
  if (!peer->lost()->has_tripped()) queueing_.insert(peer);
}

std::vector<PeerPtr> Cluster::peers_to_sync() {
  const std::scoped_lock lock(mutex_);
  std::vector<PeerPtr> all(queueing_.begin(), queueing_.end());
  std::erase_if(queueing_, [](const PeerPtr& peer) { return peer->lost()->has_tripped(); });
  return all;
}

std::vector<DeviceInfo> devices_of(const Peer& peer) {
  std::vector<DeviceInfo> devices;
  for (const auto& [type, index, incarnation] : peer.devices()) {
    devices.push_back(
        {full_name_on(peer.task(), {.type = type, .index = index}), type, incarnation});
  }
  return devices;
}

}  // namespace troupe
