#pragma once

#include <atomic>
#include <mutex>

#include "actors/support/spawn.hpp"
#include "messages/support/clock_offset.hpp"

namespace troupe {

using RpcRequestPtr = std::shared_ptr<RpcRequest>;

/// A client's handle to its session on one node: the way to the remote executor, and the node's
/// devices and address. Any thread may use it, and no method waits. Once the task is lost it refers
/// to no actor, and so may outlive the actor system.
class RemoteTask {
 public:
  /// An id and an index, as in schema::ObjectId.
  using ObjectIds = std::vector<std::pair<std::uint64_t, int>>;

  struct Connection {
    RemoteExecutorActor executor;
    RemoteSession session;
    LinkPtr link;
  };

  RemoteTask(std::string task, Address address);

  /// As in "/job:worker/task:1".
  const std::string& task() const { return task_; }
  const Address& address() const { return address_; }
  /// The task and the address, for errors.
  const std::string& name() const { return name_; }
  const std::vector<RemoteDevice>& devices() const { return devices_; }
  /// Where other nodes connect to this one.
  const Address& advertised() const { return advertised_; }
  ClockOffset& clock_offset() { return clock_offset_; }

  bool is_lost() const { return is_lost_; }
  /// OK until the task is lost.
  Status loss() const;
  /// Throws once the task is lost.
  Connection connection() const;
  /// Null once the task is lost.
  LinkPtr link() const;

  /// The requests fail if the task is lost.
  void send(std::vector<RpcRequestPtr> requests) const;
  /// Lets the node drop an object, before any later request and within a few milliseconds. Handles
  /// are dropped too often for a message each, so releases collect here.
  void release(std::uint64_t id, int index);

  /// Ends the remote executor, and so all requests, present and future. The first reason stays.
  void close(const Status& reason);
  /// Gives the future requests of a closed task a better reason.
  void replace_loss(const Status& reason);

  // The rest is for the remote executor.
  void open(Connection connection, std::vector<RemoteDevice> devices, Address advertised);
  /// If `notify_on_next`, the next release sends ObjectsReleased.
  ObjectIds take_releases(bool notify_on_next);

 private:
  std::string task_;
  Address address_;
  std::string name_;
  std::vector<RemoteDevice> devices_;
  Address advertised_;
  ClockOffset clock_offset_;

  mutable std::mutex mutex_;
  std::atomic<bool> is_lost_ = false;
  Status loss_;
  Connection connection_;
  ObjectIds releases_;
  bool notify_on_next_release_ = true;
};

}  // namespace troupe
