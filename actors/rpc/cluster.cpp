#include "actors/rpc/cluster.hpp"

#include <algorithm>

#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {

void open_session(const WorkerEnvPtr& env, const SessionActor& session, const RemoteTaskPtr& task,
                  const ConnectOptions& options) {
  env->require_network();
  const auto connected = Promise<>::make();
  const RemoteExecutorActor executor =
      add_child(session, spawn_remote_executor(env, session, task, options, connected));
  const std::string timeout_message = fmt::format("{} did not answer in time", task->name());
  const Status status = wait_for(connected.future(), {options.deadline, {}, timeout_message});
  if (!status.ok()) end_actor(executor, status);
  throw_if_failed(status);
}

std::uint64_t Cluster::id() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.empty() ? 0 : config_.context;
}

RemoteTaskPtr Cluster::connect(const SessionActor& session, const std::string& task,
                               const Address& address, TimePoint deadline) {
  std::unique_lock lock(mutex_);
  while (config_.context == 0) config_.context = random_token();
  ++config_.generation;
  SessionConfig config = config_;
  lock.unlock();
  config.task = task;
  auto remote = std::make_shared<RemoteTask>(task, address);
  open_session(env_, session, remote,
               {config, std::chrono::nanoseconds(config.lease_ns / 2), deadline});
  lock.lock();
  if (config_.context != config.context) {
    lock.unlock();
    remote->close({Code::cancelled, "the cluster was closed"});
    throw Error(remote->loss());
  }
  if (const DeviceName name = DeviceName::parse(task); name.job == "worker") {
    next_worker_ = std::max(next_worker_, name.task.value() + 1);
  }
  is_used_ = true;
  return tasks_[task] = remote;
}

RemoteTaskPtr Cluster::add_worker(const SessionActor& session, const Address& address,
                                  TimePoint deadline) {
  std::unique_lock lock(mutex_);
  const int index = next_worker_++;
  lock.unlock();
  try {
    return connect(session, to_string(DeviceName{.job = "worker", .task = index}), address,
                   deadline);
  } catch (...) {
    lock.lock();
    if (next_worker_ == index + 1) next_worker_ = index;
    throw;
  }
}

void Cluster::disconnect(const RemoteTaskPtr& task) {
  task->close({Code::unavailable, task->name() + " was disconnected"});
  const std::scoped_lock lock(mutex_);
  tasks_.erase(task->task());
}

void Cluster::close(const Status& reason) {
  std::unique_lock lock(mutex_);
  const auto closed = std::exchange(tasks_, {});
  config_.context = 0;
  next_worker_ = 0;
  lock.unlock();
  for (const auto& [name, task] : closed) task->close(reason);
}

RemoteTaskPtr Cluster::find(const std::string& task) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tasks_.find(task);
  return found != tasks_.end() ? found->second : nullptr;
}

RemoteTaskPtr Cluster::task_of(const DeviceName& device) const {
  if (device.is_local()) return nullptr;
  if (RemoteTaskPtr task = find(device.task_name())) return task;
  fail(Code::invalid_argument, "there is no device {}: it is on none of the {} tasks connected",
       to_string(device), tasks().size());
}

std::vector<RemoteTaskPtr> Cluster::tasks() const {
  std::vector<RemoteTaskPtr> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, task] : tasks_) all.push_back(task);
  std::ranges::sort(all, {}, [](const RemoteTaskPtr& task) {
    const DeviceName name = DeviceName::parse(task->task());
    return std::pair(name.job, name.task);
  });
  return all;
}

}  // namespace troupe
