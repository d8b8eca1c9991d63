#include "actors/member_handle.hpp"

#include <thread>

#include "actors/actor.hpp"
#include "actors/basp.hpp"
#include "actors/collectives/collective_call.hpp"
#include "actors/collectives/polling_caller.hpp"
#include "actors/session_parts.hpp"
#include "messages/descriptor.hpp"
#include "messages/fail.hpp"
//
#include <caf/send.hpp>

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds reconnect_interval{50};
constexpr std::chrono::seconds max_time_to_leave{10};

GroupActor find_coordinator(const SessionHandle::Parts& session, const Address& address,
                            Deadline deadline) {
  while (true) {
    try {
      return caf::actor_cast<GroupActor>(
          reach(session.system, *session.services->transport, address, deadline));
    } catch (const Error& error) {
      if (error.code() != Code::unavailable ||
          Clock::now() + (2 * reconnect_interval) >= deadline) {
        rethrow_at("cannot reach rank 0 at " + to_string(address));
      }
    }
    std::this_thread::sleep_for(reconnect_interval);
  }
}

}  // namespace

struct MemberHandle::Parts {
  Parts() = default;
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    const Status left{Code::unavailable, "it has left"};
    if (member) end_actor(member, left);
    if (hosts_group) end_actor(group, {left.code, "rank 0 has left"});
  }

  int key = 0;
  Address address;
  std::shared_ptr<MemberStatus> status = std::make_shared<MemberStatus>();
  GroupActor group;
  bool hosts_group = false;
  MemberActor member;
  Transport::Port port;
};

MemberHandle::MemberHandle(SessionHandle& handle, const Options& options, Deadline deadline)
    : parts_(std::make_unique<Parts>()) {
  const SessionHandle::Parts& session = *handle.parts_;
  if (session.services->transport == nullptr) {
    fail(Code::unimplemented, "a context in the application's actor system cannot join a group");
  }
  Parts& state = *parts_;
  state.key = options.key;
  std::function<void(int)> take_socket = [](int socket) { const Descriptor unwanted(socket); };
  if (options.slot == 0) {
    state.group = spawn_open_group(session.system, session.services, options.key, options.size);
    state.hosts_group = true;
    handle.adopt(caf::actor_cast<caf::actor>(state.group));
    take_socket = [&system = session.system, group = state.group](int socket) {
      serve_over(system, socket, caf::actor_cast<caf::strong_actor_ptr>(group));
    };
  }
  state.port =
      session.services->transport->open_port(options.listen, options.is_insecure, take_socket);
  state.address = options.advertised;
  if (state.address.port == 0) state.address.port = state.port.address.port;
  if (!state.hosts_group) state.group = find_coordinator(session, options.coordinator, deadline);

  const MemberInfo info{fmt::format("rank {} at {}", options.slot, to_string(state.address)),
                        state.address};
  const JoinGroup join{state.group, {options.key, options.size, options.slot, info}};
  state.member = spawn_member(session.system, session.services, join, state.status);
  Courier().send(session.session, AttachMember{join, state.member});
  const MemberStatus::Snapshot snapshot = state.status->await(
      deadline, [](const MemberStatus::Snapshot& seen) { return seen.size > 0 || !seen.end.ok(); });
  if (!snapshot.end.ok()) throw Error(snapshot.end);
  if (snapshot.size == 0) {
    fail(Code::deadline_exceeded, "no group answers at {}", to_string(options.coordinator));
  }
}

MemberHandle::~MemberHandle() {
  // If this runs out of memory, the others are told that the member is lost.
  attempt([this] {
    caf::anon_send(parts_->group, LeaveRequest{parts_->member});
    parts_->status->await(Clock::now() + max_time_to_leave,
                          [](const MemberStatus::Snapshot& seen) { return !seen.end.ok(); });
  });
}

const Address& MemberHandle::address() const {
  return parts_->address;
}

MemberStatus::Snapshot MemberHandle::snapshot() const {
  return parts_->status->snapshot();
}

Tensor MemberHandle::call(Collective&& request, Deadline deadline,
                          const std::stop_token& stop) const {
  if (stop.stop_requested()) throw Error(stopped_status());
  const auto caller = std::make_shared<PollingCaller>();
  request.group_key = parts_->key;
  StartCollectives enter{std::make_shared<std::vector<CollectiveCall>>()};
  enter.calls->emplace_back(std::move(request), deadline, caller->reply(), caller, caller.get());
  Courier().send(parts_->member, std::move(enter));
  const std::stop_callback cancel(stop, [&] {
    Courier(false).send(parts_->member, CancelCollectives{caller.get(), stopped_status()});
  });
  Outcome outcome = caller->wait(*parts_->status);
  if (outcome.status.ok()) return std::move(outcome.answer.tensors[0]);
  // A member that has ended drops its messages, without saying why.
  const Status end = snapshot().end;
  throw Error(end.ok() ? outcome.status : end);
}

}  // namespace troupe
