#include "actors/rpc/remote_task.hpp"

#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

RemoteTask::RemoteTask(std::string task, Address address)
    : task_(std::move(task)),
      address_(std::move(address)),
      name_(fmt::format("{} at {}", task_, to_string(address_))) {}

Status RemoteTask::loss() const {
  const std::scoped_lock lock(mutex_);
  return loss_;
}

RemoteTask::Connection RemoteTask::connection() const {
  const std::scoped_lock lock(mutex_);
  throw_if_failed(loss_);
  return connection_;
}

LinkPtr RemoteTask::link() const {
  const std::scoped_lock lock(mutex_);
  return connection_.link;
}

void RemoteTask::send(std::vector<RpcRequestPtr> requests) const {
  std::unique_lock lock(mutex_);
  const RemoteExecutorActor executor = connection_.executor;
  lock.unlock();
  if (executor) send_inline(executor, SubmitRequests{std::move(requests)});
}

void RemoteTask::release(std::uint64_t id, int index) {
  const std::scoped_lock lock(mutex_);
  if (!connection_.executor) return;
  releases_.emplace_back(id, index);
  if (std::exchange(notify_on_next_release_, false))
    send_async(connection_.executor, ObjectsReleased{});
}

RemoteTask::ObjectIds RemoteTask::take_releases(bool notify_on_next) {
  const std::scoped_lock lock(mutex_);
  notify_on_next_release_ = notify_on_next_release_ || notify_on_next;
  return std::exchange(releases_, {});
}

void RemoteTask::open(Connection connection, std::vector<RemoteDevice> devices,
                      Address advertised) {
  const std::scoped_lock lock(mutex_);
  throw_if_failed(loss_);
  connection_ = std::move(connection);
  devices_ = std::move(devices);
  advertised_ = std::move(advertised);
}

void RemoteTask::close(const Status& reason) {
  std::unique_lock lock(mutex_);
  if (is_lost_) return;
  loss_ = reason;
  is_lost_ = true;
  const Connection closed = std::exchange(connection_, {});
  lock.unlock();
  if (closed.executor) end_actor(closed.executor, reason);
}

void RemoteTask::replace_loss(const Status& reason) {
  close(reason);
  const std::scoped_lock lock(mutex_);
  loss_ = reason;
}

}  // namespace troupe
