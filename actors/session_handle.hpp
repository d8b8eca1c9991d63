#pragma once

#include <memory>
#include <span>
#include <string>

#include "actors/host.hpp"
#include "actors/job_queue.hpp"
#include "messages/session_terms.hpp"

namespace caf {
class actor;
}  // namespace caf

namespace troupe {

class Peer;
struct OwnedRendezvous;

/// A future member of a group.
struct MemberSpec {
  /// Null for this session.
  std::shared_ptr<Peer> peer;
  /// As in JoinGroup.
  std::string device;
};

/// One session of a node in this process. It must not outlive its host. Only `connect` and
/// `form_group` wait for an actor, so the rest may be called from a handler.
class SessionHandle {
 public:
  struct Parts;

  /// Starts a session.
  explicit SessionHandle(const Host& host);
  /// For one that has been started.
  explicit SessionHandle(Parts parts);
  SessionHandle(const SessionHandle&) = delete;
  SessionHandle& operator=(const SessionHandle&) = delete;
  ~SessionHandle();

  const Services& services() const;
  CallId next_id() { return ++last_id_; }

  /// Gives the call a step.
  void start(Call call);
  /// Starts an executor, which runs until its queue is released.
  JobQueuePtr open_queue();
  std::shared_ptr<const OwnedRendezvous> open_rendezvous();
  static void abort(const OwnedRendezvous& rendezvous, const Status& reason);
  /// Gives it a value from another process, or else why that had to be dropped.
  static void deliver(const OwnedRendezvous& rendezvous, std::string key, Tensor value,
                      Status refusal);
  /// Makes an actor end with the session.
  void adopt(const caf::actor& child);

  /// Opens the peer's session, and renews its lease at intervals of `renewal` unless that is 0.
  void connect(const std::shared_ptr<Peer>& peer, const SessionTerms& terms,
               Deadline::duration renewal, Deadline deadline);
  /// Starts a coordinator, and waits until all `members` are members. Dropping the result ends it.
  std::shared_ptr<void> form_group(int key, std::span<const MemberSpec> members, Deadline deadline);

  /// Ends its actors, and with them every call, present or future.
  void close(const Status& reason);

 private:
  friend class MemberHandle;

  std::unique_ptr<Parts> parts_;
  std::atomic<CallId> last_id_ = 0;
};

}  // namespace troupe
