#pragma once

#include <map>

#include "actors/rpc/remote_ref.hpp"
#include "actors/rpc/remote_task.hpp"

namespace troupe {

/// Opens `task`'s session as a child of `session`, and waits for that.
void open_session(const WorkerEnvPtr& env, const SessionActor& session, const RemoteTaskPtr& task,
                  const ConnectOptions& options);

/// The nodes that a context is connected to, by task. Every remote op looks its task up here, which
/// is too often for a message, so any thread may use it.
class Cluster {
 public:
  /// `config` has the lease and the placement of all sessions.
  Cluster(WorkerEnvPtr env, SessionConfig config)
      : env_(std::move(env)), config_(std::move(config)) {}

  /// False until the first node is connected. Until then, nothing can be remote.
  bool is_used() const { return is_used_.load(std::memory_order_relaxed); }
  /// 0 while there is no cluster.
  std::uint64_t id() const;

  /// Connects a node as `task`, in the place of any earlier session of that task.
  RemoteTaskPtr connect(const SessionActor& session, const std::string& task,
                        const Address& address, TimePoint deadline);
  /// Connects a node as the next task of the job "worker".
  RemoteTaskPtr add_worker(const SessionActor& session, const Address& address, TimePoint deadline);
  void disconnect(const RemoteTaskPtr& task);
  /// Disconnects all nodes. The next one starts another cluster.
  void close(const Status& reason);

  /// Null unless `task` is connected, or was until it was lost.
  RemoteTaskPtr find(const std::string& task) const;
  /// The node that `device` is on, or null for this process. Throws for an unknown task.
  RemoteTaskPtr task_of(const DeviceName& device) const;
  /// Sorted, and including those that are lost.
  std::vector<RemoteTaskPtr> tasks() const;

 private:
  WorkerEnvPtr env_;
  std::atomic<bool> is_used_ = false;
  mutable std::mutex mutex_;
  SessionConfig config_;
  int next_worker_ = 0;
  std::map<std::string, RemoteTaskPtr> tasks_;
};

}  // namespace troupe
