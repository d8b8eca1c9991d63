#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/host.hpp"
#include "runtime/backlog.hpp"
#include "troupe/context.hpp"

namespace troupe {

/// Throws InvalidArgument unless `timeout` is positive.
Deadline deadline_after(Timeout timeout);

/// What a context shares with its models and groups, which may outlive it. Only the application's
/// threads own it, because the last owner joins the actors' threads.
class ContextCore {
 public:
  explicit ContextCore(const ContextOptions& options);

  Host& host() { return host_; }
  const std::shared_ptr<Backlog>& backlog() const { return backlog_; }
  CallId next_id() { return ++last_id_; }

  std::string connect(const Address& address, Deadline deadline);
  /// The node that `name` is on, or null for this process. Throws for an unknown task.
  Peer* peer_of(const DeviceName& name) const;
  std::vector<Peer*> peers() const;

  /// Sends `order` under a new id, which it stores there, and waits for the answer.
  Parcel ask(Peer& peer, Order& order, Parcel parcel, Deadline deadline);

 private:
  Host host_;
  std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  std::atomic<CallId> last_id_ = 0;
  /// Held throughout `connect`, so that a task's number is known before it is connected.
  std::mutex connecting_;
  mutable std::mutex mutex_;
  /// By task.
  std::vector<std::unique_ptr<Peer>> peers_;
};

}  // namespace troupe
