#pragma once

#include <map>
#include <set>

#include "actors/peer.hpp"
#include "runtime/remote/switchboard.hpp"
#include "troupe/context.hpp"

namespace troupe {

/// The nodes that a context is connected to, by task. It does not own the context, so Troupe's
/// threads may hold it. Any thread may use it.
class Cluster {
 public:
  Cluster(std::shared_ptr<SessionHandle> session, const ContextOptions& options);

  SessionHandle& session() const { return *session_; }
  Switchboard& switchboard() const { return *switchboard_; }
  /// False until the first node is connected. Until then, nothing can be remote.
  bool is_used() const { return is_used_.load(std::memory_order_relaxed); }
  /// 0 while there is no cluster.
  std::uint64_t id() const;

  /// As the next task of the job "worker", which it returns.
  std::string connect(const Address& address, Deadline deadline);
  /// Tries again while the node cannot be reached, because it may be starting.
  void await(const std::string& task, const Address& address, Deadline deadline);
  void reconnect(std::string_view task, Deadline deadline);
  void disconnect(std::string_view task);
  /// Disconnects all. The next node starts another cluster.
  void close(const Status& reason);

  /// The node that `name` is on, or null for this process. Throws for an unknown task.
  PeerPtr peer_of(const DeviceName& name) const;
  /// Those that are lost too, by task.
  std::vector<PeerPtr> peers() const;

  /// Links two nodes, unless they are linked. The result trips when the link is lost.
  Tripwire::Ptr introduce(const PeerPtr& one, const PeerPtr& other);
  /// Held while the parts of a call are started, so that calls which write the same variables take
  /// their turns in one order on all nodes.
  std::mutex& launching() { return launching_; }

  /// A sync asks only the nodes that have queued calls, and a lost one only once.
  void note_queued_call(const PeerPtr& peer);
  std::vector<PeerPtr> peers_to_sync();

 private:
  PeerPtr open_session(const std::string& task, const Address& address, Deadline deadline);
  PeerPtr peer_named(std::string_view task) const;

  std::shared_ptr<SessionHandle> session_;
  std::shared_ptr<Switchboard> switchboard_;
  Deadline::duration lease_;
  bool soft_placement_;
  std::atomic<bool> is_used_ = false;
  std::mutex launching_;

  mutable std::mutex mutex_;
  std::uint64_t id_ = 0;
  std::uint64_t generation_ = 0;
  int next_worker_ = 0;
  std::map<std::string, PeerPtr> peers_;
  std::set<PeerPtr> queueing_;

  /// Held while Meet orders are posted, so that they come before all orders that count on them.
  std::mutex introducing_;
  std::map<std::pair<PeerPtr, PeerPtr>, Tripwire::Ptr> introductions_;
};

/// The devices that `peer` offers, under their full names.
std::vector<DeviceInfo> devices_of(const Peer& peer);

}  // namespace troupe
