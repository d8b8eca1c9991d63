#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/core/call_options.hpp"
#include "runtime/core/function_library.hpp"
#include "runtime/core/local_node.hpp"
#include "troupe/context.hpp"

namespace troupe {

/// What a context shares with its handles, models and groups, which may outlive it. Only the
/// application's threads own it, because the last owner may have to join Troupe's threads.
class ContextImpl {
 public:
  ContextImpl(Environment environment, const ContextOptions& options);

  const Environment& environment() const { return environment_; }
  LocalNode& node() const;
  const SessionHandle& session() const { return *session_; }
  const WorkerEnv& env() const { return *session_->env; }
  Cluster& cluster() const { return *session_->cluster; }
  const Dispatcher& dispatcher() const { return session_->dispatcher; }
  const ResolvedOptions& defaults() const { return defaults_; }
  FunctionLibrary& functions() { return functions_; }
  MetadataCollector& collector() const { return *collector_; }
  /// Where Send and Recv ops outside functions meet.
  const SharedRendezvousPtr& rendezvous() const { return rendezvous_; }
  /// The signature calls that have been enqueued, and have not ended.
  const std::shared_ptr<InFlightCounter>& enqueued_calls() const { return enqueued_calls_; }

  bool is_collecting() const { return is_collecting_.load(std::memory_order_relaxed); }
  void set_collecting(bool is_on) { is_collecting_ = is_on; }

  /// The context of a call that starts now.
  CallContext new_call(const ResolvedOptions& options) const;

  void start_step();
  void end_step();
  /// Null outside a step.
  std::shared_ptr<const StepScope> step_scope() const;

  /// Starts an executor. The first is the default one.
  ExecutorHandlePtr open_executor(Executor::Mode mode);
  /// The executor of the calls that are enqueued on the models of a node.
  ExecutorHandlePtr executor_for_models_on(const RemoteTaskPtr& task);
  /// Lets the model executors of lost nodes exit, and forgets their failures.
  void release_lost_executors();
  /// The executors that may still have calls.
  std::vector<ExecutorHandlePtr> executors() const;

  void set_rendezvous(SharedRendezvousPtr shared) { rendezvous_ = std::move(shared); }
  /// Ends every call, present or future, and drops what is cached.
  void close();
  /// Throws once the context has been closed.
  void require_open() const { closed_.throw_if_failed(); }

 private:
  ExecutorHandlePtr start_executor();

  Environment environment_;
  SessionHandlePtr session_;
  ResolvedOptions defaults_;
  FunctionLibrary functions_;
  std::shared_ptr<MetadataCollector> collector_;
  std::atomic<bool> is_collecting_ = false;
  SharedRendezvousPtr rendezvous_;
  std::shared_ptr<InFlightCounter> enqueued_calls_ = std::make_shared<InFlightCounter>();
  Promise<> closing_ = Promise<>::make();
  Future<> closed_ = closing_.future();

  mutable std::mutex mutex_;
  /// Atomic, so that calls outside a step scope need no lock.
  std::atomic<int> step_depth_ = 0;
  std::shared_ptr<const StepScope> step_scope_;
  std::vector<std::weak_ptr<ExecutorHandle>> executors_;
  std::map<RemoteTaskPtr, ExecutorHandlePtr> model_executors_;
};

using ContextImplPtr = std::shared_ptr<ContextImpl>;

/// The devices that a node offers, under their full names.
std::vector<DeviceInfo> devices_of(const RemoteTask& task);

/// Positions in `devices`, from the highest priority to the lowest.
std::vector<std::size_t> by_priority(std::span<const DeviceInfo> devices);

}  // namespace troupe
