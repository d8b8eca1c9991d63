#include "actors/member_handle.hpp"

#include <thread>

#include "actors/actor.hpp"
#include "actors/basp.hpp"
#include "actors/collectives/entry.hpp"
#include "actors/collectives/polling_caller.hpp"
#include "actors/session_parts.hpp"
#include "messages/descriptor.hpp"
#include "messages/fail.hpp"
//
#include <caf/send.hpp>

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds redial_interval{50};
constexpr std::chrono::seconds max_time_to_leave{10};

GroupActor find_coordinator(const SessionHandle::Parts& session, const Address& address,
                            Deadline deadline) {
  while (true) {
    try {
      return caf::actor_cast<GroupActor>(
          reach(session.system, *session.services->links, address, deadline));
    } catch (const Error& error) {
      if (error.code() != Code::unavailable || Clock::now() + (2 * redial_interval) >= deadline) {
        rethrow_at("cannot reach rank 0 at " + to_string(address));
      }
    }
    std::this_thread::sleep_for(redial_interval);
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
  std::shared_ptr<Standing> standing = std::make_shared<Standing>();
  GroupActor group;
  bool hosts_group = false;
  MemberActor member;
  Links::Port port;
};

MemberHandle::MemberHandle(SessionHandle& handle, const Options& options, Deadline deadline)
    : parts_(std::make_unique<Parts>()) {
  const SessionHandle::Parts& session = *handle.parts_;
  if (session.services->links == nullptr) {
    fail(Code::unimplemented, "a context in the application's actor system cannot join a group");
  }
  Parts& own = *parts_;
  own.key = options.key;
  std::function<void(int)> take_socket = [](int socket) { const Descriptor unwanted(socket); };
  if (options.place == 0) {
    own.group = spawn_open_group(session.system, session.services, options.key, options.size);
    own.hosts_group = true;
    handle.adopt(caf::actor_cast<caf::actor>(own.group));
    take_socket = [&system = session.system, group = own.group](int socket) {
      serve_over(system, socket, caf::actor_cast<caf::strong_actor_ptr>(group));
    };
  }
  own.port = session.services->links->open_port(options.listen, options.is_insecure, take_socket);
  own.address = options.advertised;
  if (own.address.port == 0) own.address.port = own.port.address.port;
  if (!own.hosts_group) own.group = find_coordinator(session, options.coordinator, deadline);

  const Seat seat{fmt::format("rank {} at {}", options.place, to_string(own.address)), own.address};
  const Join join{own.group, {options.key, options.size, options.place, seat}};
  own.member = spawn_member(session.system, session.services, join, own.standing);
  Courier().send(session.session, Attach{join, own.member});
  const Standing::View view = own.standing->await(
      deadline, [](const Standing::View& seen) { return seen.size > 0 || !seen.end.ok(); });
  if (!view.end.ok()) throw Error(view.end);
  if (view.size == 0) {
    fail(Code::deadline_exceeded, "no group answers at {}", to_string(options.coordinator));
  }
}

MemberHandle::~MemberHandle() {
  // Without memory for this, the others are told that the member is lost.
  attempt([this] {
    caf::anon_send(parts_->group, Leave{parts_->member});
    parts_->standing->await(Clock::now() + max_time_to_leave,
                            [](const Standing::View& seen) { return !seen.end.ok(); });
  });
}

const Address& MemberHandle::address() const {
  return parts_->address;
}

Standing::View MemberHandle::view() const {
  return parts_->standing->view();
}

Tensor MemberHandle::call(Collective&& request, Deadline deadline,
                          const std::stop_token& stop) const {
  if (stop.stop_requested()) throw Error(stopped_status());
  const auto caller = std::make_shared<PollingCaller>();
  request.group_key = parts_->key;
  Enter enter{std::make_shared<std::vector<Entry>>()};
  enter.entries->emplace_back(std::move(request), deadline, caller->reply(), caller, caller.get());
  Courier().send(parts_->member, std::move(enter));
  const std::stop_callback cancel(
      stop, [&] { Courier(false).send(parts_->member, Abandon{caller.get(), stopped_status()}); });
  Outcome outcome = caller->wait(*parts_->standing);
  if (outcome.status.ok()) return std::move(outcome.answer.tensors[0]);
  // A member that has ended drops its messages, without saying why.
  const Status end = view().end;
  throw Error(end.ok() ? outcome.status : end);
}

}  // namespace troupe
