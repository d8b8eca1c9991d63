#include <set>

#include "actors/actor.hpp"
#include "actors/basp.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// The client's end of a session on another node. CAF answers no request to a dead node, so this
/// keeps the table of pending orders, and ends each one if the node dies or stays silent. Once the
/// node is lost, it stays, to give every later order the same reason.
class RemoteExecutor final : public State<RemoteExecutorActor> {
 public:
  static constexpr const char* name = "troupe.remote_executor";
  static constexpr std::size_t max_pending = 1024;
  /// The node keeps the deadline too, and says more. This is how long its word is waited for.
  static constexpr std::chrono::milliseconds grace{50};
  /// How long the link is read after the node has gone, unless it ends first.
  static constexpr std::chrono::milliseconds last_answers{250};

  RemoteExecutor(Self self, ServicesPtr services, ConnectRequest request)
      : State(self, std::move(services)), request_(std::move(request)) {}

  Behavior behavior() {
    connect();
    return {
        [this](const SocketOpened& opened) { greet(opened); },
        [this](const SessionOpened& opened) { open(opened); },
        [this](const Refused& refused) {
          if (refused.order == connecting) return lose(refused.reason);
          end(refused.order, {located(refused.reason)});
        },
        [this](Forward& forward) { pass_on(std::move(forward)); },
        [this](const Cancel& cancel) { give_up(cancel); },
        [this](ParcelArrived& arrived) {
          const CallId id = arrived.parcel.key;
          end(id, {.answer = std::move(arrived.parcel)});
        },
        [this](const LinkLost& lost) { lose(farewell_ ? farewell_->reason : lost.reason); },
        [this](const Wake& wake) {
          silence(wake);
          expire();
        },
    };
  }

 private:
  /// The id under which the request for the session is pending.
  static constexpr CallId connecting = 0;

  struct Pending {
    Deadline deadline;
    ReplyPtr reply;
    std::unique_ptr<StopCallback> stop_callback;
  };

  /// The node is gone, but its last answers may still be on the link.
  struct Farewell {
    Status reason;
    Deadline due;
  };

  Status located(const Status& status) const {
    return {status.code, fmt::format("{}: {}", request_.name, status.message)};
  }

  void connect() {
    expect(connecting, request_.deadline, std::move(request_.reply));
    const Link::Events events = link_events();
    services().links->dial_actors(
        request_.address, {[courier = courier(), self = handle(), &system = self_->system()](
                               int socket) { courier.send(self, connection_over(system, socket)); },
                           events.lost});
  }

  void greet(const SocketOpened& opened) {
    const auto refuse = [this] { lose({Code::unavailable, "it closed the connection"}); };
    self_->request(opened.broker, caf::infinite, opened.request)
        .then(
            [this, refuse](const caf::node_id&, const caf::strong_actor_ptr& node,
                           const std::set<std::string>&) {
              if (!node) return refuse();
              node_ = caf::actor_cast<RemoteNode>(node);
              self_->monitor(node_);
              send(node_, OpenRemoteSession{handle()});
            },
            [refuse](const caf::error&) { refuse(); });
  }

  void open(const SessionOpened& opened) {
    if (!pending_.contains(connecting)) return;
    session_ = opened.session;
    self_->monitor(session_);
    link_ = services().links->dial(request_.address, opened.link_token, link_events());
    request_.connected(
        {session_, opened.advertised.host.empty() ? request_.address : opened.advertised});
    end(connecting, {});
  }

  void pass_on(Forward forward) {
    if (!lost_.ok()) return forward.reply->deliver({lost_});
    if (pending_.size() >= max_pending) {
      return forward.reply->deliver(
          {located({Code::resource_exhausted, fmt::format("{} orders are pending", max_pending)})});
    }
    expect(forward.order.id, forward.deadline + grace, std::move(forward.reply));
    pending_[forward.order.id].stop_callback = cancel_on(forward.stop, forward.order.id);
    forward.order.timeout_ns = std::chrono::nanoseconds(forward.deadline - now()).count();
    forward.parcel.key = forward.order.id;
    link_->send(std::move(forward.parcel));
    send(session_, std::move(forward.order));
  }

  void expect(CallId id, Deadline deadline, ReplyPtr reply) {
    pending_[id] = {deadline, std::move(reply)};
    set_alarm(deadline);
  }

  void end(CallId id, Outcome outcome) {
    if (const auto entry = pending_.extract(id)) entry.mapped().reply->deliver(std::move(outcome));
  }

  // Only the node knows whether the call has committed, so it is the one that answers.
  void give_up(const Cancel& cancel) {
    if (pending_.contains(cancel.call)) send(session_, cancel);
  }

  void expire() {
    if (farewell_) {
      if (farewell_->due <= now()) return lose(farewell_->reason);
      set_alarm(farewell_->due);
    }
    const Status silent{Code::deadline_exceeded, "it did not answer in time"};
    for (auto entry = pending_.begin(); entry != pending_.end();) {
      const auto& [id, pending] = *entry++;
      if (pending.deadline > now()) {
        set_alarm(pending.deadline);
      } else {
        end(id, {located(silent)});
      }
    }
  }

  void lose(const Status& reason) {
    if (!lost_.ok()) return;
    lost_ = {reason.code, fmt::format("{} {}: {}", session_ ? "lost" : "cannot connect to",
                                      request_.name, reason.message)};
    link_.reset();
    on_exit(lost_);
  }

  void on_down(const caf::actor_addr& /*source*/, const Status& reason) override {
    if (farewell_) return;
    farewell_ = {{Code::unavailable, reason.message}, link_ ? now() + last_answers : now()};
    expire();
  }

  void on_exit(const Status& reason) override {
    for (const auto& [id, pending] : std::exchange(pending_, {})) pending.reply->deliver({reason});
  }

  ConnectRequest request_;
  RemoteNode node_;
  RemoteSession session_;
  LinkPtr link_;
  std::map<CallId, Pending> pending_;
  Status lost_;
  std::optional<Farewell> farewell_;
};

}  // namespace

RemoteExecutorActor spawn_remote_executor(caf::actor_system& system, ServicesPtr services,
                                          ConnectRequest request) {
  return system.spawn<Hosted<RemoteExecutor>>(std::move(services), std::move(request));
}

}  // namespace troupe
