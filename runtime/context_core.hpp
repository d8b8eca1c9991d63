#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/session_handle.hpp"
#include "runtime/backlog.hpp"
#include "runtime/function_table.hpp"
#include "runtime/settings.hpp"
#include "runtime/step_scopes.hpp"
#include "troupe/context.hpp"

namespace troupe {

class Cluster;
class Dispatcher;

/// What a context shares with its handles, models and groups, which may outlive it. Only the
/// application's threads own it, because the last owner may have to join Troupe's.
class ContextCore {
 public:
  ContextCore(Environment environment, const ContextOptions& options);

  const Environment& environment() const { return environment_; }
  Host& host() const;
  SessionHandle& session() { return *session_; }
  const std::shared_ptr<Cluster>& cluster() const { return cluster_; }
  const Settings& defaults() const { return defaults_; }
  const std::shared_ptr<Dispatcher>& dispatcher() const { return dispatcher_; }
  const std::shared_ptr<Backlog>& backlog() const { return backlog_; }
  FunctionTable& functions() { return functions_; }
  StepScopes& steps() { return steps_; }
  MetadataCollector& collector() const { return *collector_; }
  /// For ops outside functions.
  const std::shared_ptr<const SharedRendezvous>& rendezvous() const { return rendezvous_; }

  bool is_collecting() const { return is_collecting_.load(std::memory_order_relaxed); }
  void set_collecting(bool is_on) { is_collecting_ = is_on; }

  CallId next_id() { return session_->next_id(); }
  /// A call with a new id and all that follows from `settings`.
  Call new_call(const Settings& settings);

  /// The first becomes the default executor's.
  JobQueuePtr open_queue(Executor::Mode mode);
  /// Those whose executors may still have jobs.
  std::vector<JobQueuePtr> queues() const;
  void set_rendezvous(std::shared_ptr<const SharedRendezvous> shared) {
    rendezvous_ = std::move(shared);
  }
  /// Ends every call, present or future, and drops what is cached.
  void close();

 private:
  Environment environment_;
  std::shared_ptr<SessionHandle> session_;
  std::shared_ptr<Cluster> cluster_;
  Settings defaults_;
  std::shared_ptr<Dispatcher> dispatcher_;
  std::shared_ptr<Backlog> backlog_ = std::make_shared<Backlog>();
  FunctionTable functions_;
  StepScopes steps_;
  std::shared_ptr<MetadataCollector> collector_;
  std::atomic<bool> is_collecting_ = false;
  std::shared_ptr<const SharedRendezvous> rendezvous_;

  mutable std::mutex mutex_;
  std::vector<std::weak_ptr<JobQueue>> queues_;
};

}  // namespace troupe
