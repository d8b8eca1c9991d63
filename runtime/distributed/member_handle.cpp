#include "runtime/distributed/member_handle.hpp"

#include "actors/caf/remote_actors.hpp"
#include "actors/collectives/collective_call.hpp"
#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {
namespace {

constexpr std::chrono::seconds max_time_to_leave{10};

/// Polls all of a member's links, which change as it connects to further members.
class CollectiveCaller final : public CallerThread {
 public:
  explicit CollectiveCaller(const MemberStatus& status) : status_(&status) {}

 private:
  bool has_links() const override { return true; }

  bool poll_links() override {
    if (const std::uint64_t version = status_->links_version(); version != version_) {
      stop_polling(false);
      version_ = version;
      links_ = status_->links();
    }
    if (!links_) return false;
    bool has_moved = false;
    for (const LinkPtr& link : *links_) has_moved = link->poll() || has_moved;
    return has_moved;
  }

  void stop_polling(bool is_done) override {
    if (!links_) return;
    for (const LinkPtr& link : *links_) link->stop_polling(!is_done || status_->is_busy());
    if (is_done) links_.reset();
  }

  const MemberStatus* status_;
  std::uint64_t version_ = 0;
  MemberStatus::LinkList links_;
};

}  // namespace

Future<Tensor> MemberEndpoint::start(Collective request, CallId call, TimePoint deadline,
                                     std::shared_ptr<Runner> runner) const {
  request.group_key = key;
  auto result = Promise<Tensor>::make();
  Future<Tensor> future = result.future();
  StartCollectives message{std::make_shared<std::vector<CollectiveCall>>()};
  message.calls->emplace_back(std::move(request), deadline, std::move(result), std::move(runner),
                              call);
  send_inline(actor, std::move(message));
  return future;
}

Status MemberEndpoint::explain(const Status& failure) const {
  const Future<> ended = status->ended();
  return ended.has_failed() ? ended.status() : failure;
}

MemberHandle::MemberHandle(ContextImplPtr context, const Options& options, TimePoint deadline)
    : context_(std::move(context)), endpoint_{options.key}, address_(options.advertised) {
  try {
    join(options, deadline);
  } catch (...) {
    end_actors();
    throw;
  }
}

void MemberHandle::join(const Options& options, TimePoint deadline) {
  const SessionHandle& session = context_->session();
  const WorkerEnv& env = *session.env;
  env.require_network();
  std::function<void(int)> take_socket = [](int socket) { const UniqueFd unwanted(socket); };
  if (options.slot == 0) {
    group_ = add_child(session.actor, spawn_open_group(session.env, options.key, options.size));
    hosts_group_ = true;
    take_socket = [system = env.system, group = group_](int socket) {
      publish_on_socket(*system, socket, caf::actor_cast<caf::strong_actor_ptr>(group));
    };
  }
  port_ = env.transport->open_port(options.listen, options.is_insecure, take_socket);
  if (address_.port == 0) address_.port = port_.address.port;
  if (!hosts_group_) {
    with_context("cannot reach rank 0 at " + to_string(options.coordinator), [&] {
      retry_while_unavailable(deadline, [&] {
        group_ = caf::actor_cast<GroupActor>(env.connect_and_wait(options.coordinator, deadline));
      });
    });
  }
  const MemberInfo info{fmt::format("rank {} at {}", options.slot, to_string(address_)), address_};
  const JoinGroup request{group_, {options.key, options.size, options.slot, info}};
  endpoint_.actor = spawn_member(session.env, request, endpoint_.status);
  send_inline(session.actor, AttachMember{request, endpoint_.actor});
  const std::string timeout_message = "no group answers at " + to_string(options.coordinator);
  throw_if_failed(wait_for(endpoint_.status->joined(), {deadline, {}, timeout_message}));
}

MemberHandle::~MemberHandle() {
  // If this runs out of memory, the others are told that the member is lost.
  catch_status([this] {
    send_async(group_, LeaveRequest{endpoint_.actor});
    std::ignore = wait_for(endpoint_.status->ended(), {deadline_after(max_time_to_leave)});
  });
  end_actors();
}

void MemberHandle::end_actors() const {
  if (endpoint_.actor) end_actor(endpoint_.actor, {Code::unavailable, "it has left"});
  if (hosts_group_) end_actor(group_, {Code::unavailable, "rank 0 has left"});
}

Tensor MemberHandle::call(Collective request, const CallOptions& options) const {
  const ResolvedOptions& scope = ScopeFrame::current(*context_);
  require(scope.trace == nullptr, "a member's calls cannot be traced, but collective ops can");
  const std::stop_token& stop = options.stop.stop_possible() ? options.stop : scope.stop;
  if (stop.stop_requested()) throw Error(stopped_status());
  const TimePoint deadline = deadline_after(options.timeout.value_or(scope.timeout));
  const auto caller = std::make_shared<CollectiveCaller>(*endpoint_.status);
  const CallId call = next_id();
  const Future<Tensor> result = endpoint_.start(std::move(request), call, deadline, caller);
  const auto on_stop = cancel_on(stop, endpoint_.actor, call);
  if (const Status status = caller->wait(result); !status.ok())
    throw Error(endpoint_.explain(status));
  return result.take();
}

}  // namespace troupe
