#include "runtime/core/context_impl.hpp"

#include "actors/calls/requests.hpp"
#include "actors/eager/resources.hpp"
#include "actors/support/actor.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"

namespace troupe {
namespace {

SessionHandlePtr open_session(const LocalNode& node, const ContextOptions& options) {
  require(options.lease.count() == 0 || options.lease.count() >= 0.1,
          "a lease must be 0 or at least 0.1 s, got {} s", options.lease.count());
  const auto lease = std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::min<Timeout>(options.lease, max_timeout));
  return std::make_shared<SessionHandle>(
      node.env(), node.actor(),
      Dispatcher::Options{options.soft_placement, options.kernel_cache_size, options.warn},
      SessionConfig{.lease_ns = lease.count(), .soft_placement = options.soft_placement});
}

}  // namespace

ContextImpl::ContextImpl(Environment environment, const ContextOptions& options)
    : environment_(std::move(environment)), collector_(std::make_shared<MetadataCollector>()) {
  defaults_ = defaults_.with(
      {.timeout = options.timeout, .placement = options.placement, .mirroring = options.mirroring},
      *this);
  session_ = open_session(node(), options);
  functions_.set_kernel_cache(dispatcher().cache());
}

LocalNode& ContextImpl::node() const {
  return Access::node(environment_);
}

CallContext ContextImpl::new_call(const ResolvedOptions& options) const {
  CallContext context = new_context(deadline_after(options.timeout), options.stop);
  if (const auto scope = step_scope()) scope->add_call(context);
  if (options.container) context.container = options.container;
  context.rendezvous = options.rendezvous;
  if (is_collecting()) context.collector = collector_;
  context.mirroring = options.mirroring;
  return context;
}

void ContextImpl::start_step() {
  const std::scoped_lock lock(mutex_);
  if (step_depth_ == 0) step_scope_ = std::make_shared<StepScope>(*session_);
  ++step_depth_;
}

void ContextImpl::end_step() {
  // The scope is dropped after the lock has been released.
  std::shared_ptr<const StepScope> ended;
  const std::scoped_lock lock(mutex_);
  if (step_depth_ == 0) fail(Code::failed_precondition, "no step has been started");
  if (--step_depth_ == 0) ended.swap(step_scope_);
}

std::shared_ptr<const StepScope> ContextImpl::step_scope() const {
  if (step_depth_ == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  return step_scope_;
}

ExecutorHandlePtr ContextImpl::start_executor() {
  auto executor = std::make_shared<ExecutorHandle>(ExecutorHandle::WhenFull::wait);
  executor->start(*session_);
  std::erase_if(executors_, [](const auto& each) { return each.expired(); });
  executors_.push_back(executor);
  return executor;
}

ExecutorHandlePtr ContextImpl::open_executor(Executor::Mode mode) {
  const std::scoped_lock lock(mutex_);
  ExecutorHandlePtr executor = start_executor();
  if (!defaults_.executor) {
    defaults_.executor = executor;
    defaults_.is_async = mode == Executor::Mode::async;
  }
  return executor;
}

ExecutorHandlePtr ContextImpl::executor_for_models_on(const RemoteTaskPtr& task) {
  const std::scoped_lock lock(mutex_);
  ExecutorHandlePtr& executor = model_executors_[task];
  if (!executor) executor = start_executor();
  return executor;
}

void ContextImpl::release_lost_executors() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(model_executors_, [&](const auto& entry) {
    if (!entry.first->is_lost()) return false;
    entry.second->release();
    std::erase_if(executors_, [&](const auto& each) { return each.lock() == entry.second; });
    return true;
  });
}

std::vector<ExecutorHandlePtr> ContextImpl::executors() const {
  const std::scoped_lock lock(mutex_);
  std::vector<ExecutorHandlePtr> all;
  for (const auto& each : executors_) {
    ExecutorHandlePtr executor = each.lock();
    if (executor && !executor->has_exited()) all.push_back(std::move(executor));
  }
  return all;
}

void ContextImpl::close() {
  const Status reason{Code::cancelled, "the context was destroyed"};
  closing_.set_status(reason);
  for (const ExecutorHandlePtr& executor : executors()) executor->shut_down(reason);
  cluster().close(reason);
  end_actor(session_->actor, reason);
  dispatcher().cache()->clear();
  dispatcher().resources().clear();
}

std::vector<DeviceInfo> devices_of(const RemoteTask& task) {
  std::vector<DeviceInfo> devices;
  for (const auto& [type, index, incarnation] : task.devices()) {
    devices.push_back(
        {full_name_on(task.task(), {.type = type, .index = index}), type, incarnation});
  }
  return devices;
}

std::vector<std::size_t> by_priority(std::span<const DeviceInfo> devices) {
  std::vector<DeviceName> names;
  for (const DeviceInfo& device : devices) names.push_back(DeviceName::parse(device.name));
  return by_priority(names);
}

}  // namespace troupe
