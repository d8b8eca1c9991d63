#include "actors/session_handle.hpp"

#include <future>

#include "actors/host_parts.hpp"
#include "actors/peer.hpp"
#include "actors/session_parts.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// Ends an actor when the last copy of the result is dropped.
template <class Handle>
std::shared_ptr<void> own(const Handle& actor, const char* reason) {
  return {nullptr, [actor, reason](void*) { end_actor(actor, {Code::cancelled, reason}); }};
}

/// Hands `child` to `parent`, or ends it if that has exited.
template <class Parent, class Child>
Child hand_to(const Parent& parent, Child child) {
  const auto end_if_refused = [child](const Outcome& outcome) {
    if (!outcome.status.ok()) end_actor(child, outcome.status);
  };
  Courier().send(
      parent, Adopt{caf::actor_cast<caf::actor>(child), std::make_shared<Reply>(end_if_refused)});
  return child;
}

/// A status that one thread waits for.
class Awaited {
 public:
  ReplyPtr reply() const {
    return std::make_shared<Reply>(
        [promise = promise_](Outcome outcome) { promise->set_value(std::move(outcome.status)); });
  }

  void wait(Deadline deadline, std::string_view what) const {
    std::future<Status> future = promise_->get_future();
    if (future.wait_until(deadline) == std::future_status::timeout) {
      fail(Code::deadline_exceeded, "{} did not answer in time", what);
    }
    if (Status status = future.get(); !status.ok()) throw Error(std::move(status));
  }

 private:
  std::shared_ptr<std::promise<Status>> promise_ = std::make_shared<std::promise<Status>>();
};

}  // namespace

SessionHandle::SessionHandle(Parts parts) : parts_(std::make_unique<Parts>(std::move(parts))) {}

SessionHandle::SessionHandle(const Host& host) {
  const Host::Parts& node = *host.parts_;
  parts_ = std::make_unique<Parts>(Parts{
      *node.system, node.services, node.node.devices,
      hand_to(node.node.actor, spawn_session(*node.system, node.services, node.node.devices))});
}

SessionHandle::~SessionHandle() {
  close({Code::cancelled, "the session has ended"});
}

const Services& SessionHandle::services() const {
  return *parts_->services;
}

void SessionHandle::start(Call call) {
  Courier().send(parts_->session, Start{std::move(call)});
}

JobQueuePtr SessionHandle::open_queue() {
  const auto& [system, services, devices, session] = *parts_;
  auto queue = std::make_shared<JobQueue>();
  hand_to(session, spawn_executor(system, services, session, devices, queue));
  return queue;
}

std::shared_ptr<const OwnedRendezvous> SessionHandle::open_rendezvous() {
  const auto actor = hand_to(parts_->session, spawn_rendezvous(parts_->system, parts_->services));
  return std::make_shared<const OwnedRendezvous>(
      OwnedRendezvous{actor, own(actor, "the rendezvous was dropped")});
}

void SessionHandle::abort(const OwnedRendezvous& rendezvous, const Status& reason) {
  end_actor(rendezvous.actor, reason);
}

void SessionHandle::deliver(const OwnedRendezvous& rendezvous, std::string key, Tensor value,
                            Status refusal) {
  Courier().send(rendezvous.actor, Deliver{std::move(key), std::move(value), std::move(refusal)});
}

void SessionHandle::adopt(const caf::actor& child) {
  hand_to(parts_->session, child);
}

void SessionHandle::connect(const std::shared_ptr<Peer>& peer, const SessionTerms& terms,
                            Deadline::duration renewal, Deadline deadline) {
  if (parts_->services->transport == nullptr) {
    fail(Code::unimplemented, "a context in the application's actor system cannot reach nodes");
  }
  const Awaited connected;
  hand_to(parts_->session,
          spawn_remote_executor(parts_->system, parts_->services,
                                {peer, terms, renewal, deadline, connected.reply()}));
  const Status status = attempt([&] { connected.wait(deadline, peer->name()); });
  if (status.ok()) return;
  peer->lose(status);
  throw Error(status);
}

std::shared_ptr<void> SessionHandle::form_group(int key, std::span<const MemberSpec> members,
                                                Deadline deadline) {
  std::vector<MemberInvite> invites;
  for (const auto& [peer, device] : members) {
    MemberInvite& invite = invites.emplace_back(
        peer ? *peer->invite() : MemberInvite{{"this process"}, parts_->session});
    invite.device = device;
    if (!device.empty()) invite.info.name = peer ? device + " of " + peer->name() : device;
  }
  const Awaited formed;
  const GroupActor group =
      spawn_group(parts_->system, parts_->services, key, std::move(invites), formed.reply());
  auto ownership = own(hand_to(parts_->session, group), "its owner dropped it");
  formed.wait(deadline, fmt::format("a member of group {}", key));
  return ownership;
}

void SessionHandle::close(const Status& reason) {
  end_actor(parts_->session, reason);
}

}  // namespace troupe
