#pragma once

#include <memory>
#include <span>
#include <string>

#include "actors/host.hpp"
#include "actors/job_queue.hpp"
#include "messages/order.hpp"

namespace caf {
class actor;
}  // namespace caf

namespace troupe {

/// A client's session on another node. It must not outlive its host.
class Peer {
 public:
  Peer() = default;
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  virtual ~Peer() = default;

  /// Of `call`, it uses the deadline, the stop token and the reply.
  virtual void send(Order order, Parcel parcel, Call call) = 0;
};

/// One session of a node in this process. It must not outlive its host. Only `connect` and
/// `form_group` wait for an actor, so the rest may be called from a handler.
class SessionHandle {
 public:
  explicit SessionHandle(const Host& host);
  SessionHandle(const SessionHandle&) = delete;
  SessionHandle& operator=(const SessionHandle&) = delete;
  ~SessionHandle();

  /// Gives the call a step.
  void start(Call call);
  /// Starts an executor, which runs until its queue is released.
  JobQueuePtr open_queue();
  std::shared_ptr<const SharedRendezvous> open_rendezvous();
  static void abort(const SharedRendezvous& rendezvous, const Status& reason);
  /// Makes an actor end with the session.
  void adopt(const caf::actor& child);

  /// Opens a session on another node, which errors will call `name`.
  std::unique_ptr<Peer> connect(const Address& address, const std::string& name, Deadline deadline);
  /// Starts a coordinator, and waits until all `peers` are members. Dropping the result ends it.
  std::shared_ptr<void> form_group(int key, std::span<Peer* const> peers, Deadline deadline);

  /// Ends its actors, and with them every call, present or future.
  void close(const Status& reason);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace troupe
