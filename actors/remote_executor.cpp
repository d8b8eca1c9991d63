#include <set>

#include "actors/actor.hpp"
#include "actors/basp.hpp"
#include "actors/peer.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// Supervises a peer. It opens the session, watches the node, keeps the deadlines of the orders,
/// passes on their cancellation and renews the lease. It exits when the peer is lost, and the
/// session ends with it.
class RemoteExecutor final : public State<RemoteExecutorActor> {
 public:
  static constexpr const char* name = "troupe.remote_executor";
  /// How long one of the two connections is listened to after the other has ended. The link may
  /// still hold answers, and the actors may still say why.
  static constexpr std::chrono::milliseconds last_words{250};

  RemoteExecutor(Self self, ServicesPtr services, ConnectRequest request)
      : State(self, std::move(services)), request_(std::move(request)) {}

  Behavior behavior() {
    connect();
    return {
        [this](const SocketOpened& opened) { greet(opened); },
        [this](SessionOpened& opened) { open(std::move(opened)); },
        [this](const Refused& refused) {
          if (refused.order == 0) return lose(refused.reason);
          peer().refuse(refused.order, refused.reason);
        },
        [this](Tend) { tend(); },
        [this](const Cancel& cancel) {
          // Only the node knows whether the call has committed, so it is the one that answers.
          if (const auto packet = peer().packet_of(cancel.call)) {
            send(desk_, Recall{cancel.call, *packet});
          }
        },
        [this](const LinkLost& lost) {
          if (lost.peer != tensor_link) return lose(lost.reason);
          if (farewell_) return lose(farewell_->reason);
          await_last_words(lost.reason);
          farewell_.value().has_link_ended = true;
        },
        [this](const Wake& wake) {
          silence(wake);
          tend();
        },
    };
  }

 private:
  /// Tells the loss of the link from that of the actors' connection.
  static constexpr int tensor_link = 1;

  struct Farewell {
    Status reason;
    Deadline due;
    bool has_link_ended = false;
  };

  Peer& peer() const { return *request_.peer; }

  std::function<void(Status)> report_loss(int connection) const {
    return [self = handle(), connection](Status reason) {
      Courier(false).send(self, LinkLost{.reason = std::move(reason), .peer = connection});
    };
  }

  void connect() {
    set_alarm(request_.deadline);
    services().transport->connect_actors(
        peer().address(), {[courier = courier(), self = handle(), &system = self_->system()](
                               int socket) { courier.send(self, connection_over(system, socket)); },
                           report_loss(0)});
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
              send(node_, OpenRemoteSession{handle(), request_.terms});
            },
            [refuse](const caf::error&) { refuse(); });
  }

  void open(SessionOpened opened) {
    if (desk_) return;
    require(opened.desk && !opened.devices.empty(), "{} offers no device", peer().name());
    self_->monitor(desk_ = opened.desk);
    const Address links = opened.advertised.host.empty() ? peer().address() : opened.advertised;
    const auto take = [client = request_.peer, lost = report_loss(0)](Packet packet) {
      if (Status status = attempt([&] { client->take(std::move(packet)); }); !status.ok()) {
        lost(std::move(status));
      }
    };
    peer().open(
        {services().transport->connect(peer().address(), opened.link_token,
                                       {take, report_loss(tensor_link)}),
         std::make_shared<const MemberInvite>(MemberInvite{{peer().name(), links}, opened.session}),
         [self = handle()] { Courier(false).send(self, Tend{}); },
         [self = handle()](CallId order) { Courier(false).send(self, Cancel{order}); }},
        std::move(opened.devices), links);
    request_.reply->deliver({});
    tend();
  }

  void tend() {
    if (peer().lost()->has_tripped()) return quit(peer().lost()->reason());
    if (farewell_ && farewell_->due <= now()) return lose(farewell_->reason);
    if (farewell_) set_alarm(farewell_->due);
    if (!desk_) {
      if (request_.deadline > now()) return set_alarm(request_.deadline);
      return lose({Code::deadline_exceeded, "it did not answer in time"});
    }
    if (const Deadline due = peer().tend(now()); due != Deadline::max()) set_alarm(due);
    if (request_.renewal == Deadline::duration::zero()) return;
    if (renewal_due_ <= now()) {
      send(desk_, Renew{});
      renewal_due_ = now() + request_.renewal;
    }
    set_alarm(renewal_due_);
  }

  void await_last_words(const Status& reason) {
    farewell_ = {reason, now() + last_words};
    set_alarm(farewell_->due);
  }

  void lose(const Status& reason) {
    quit({reason.code, fmt::format("{} {}: {}", desk_ ? "lost" : "cannot connect to", peer().name(),
                                   reason.message)});
  }

  Condition condition() const override {
    // A job that looks for a lost worker fails to connect five times a second.
    if (!desk_) return {.state = "connecting to " + peer().name(), .is_spare = true};
    return {"for " + peer().name(), peer().unanswered().orders};
  }

  void testify(const CensusPtr& census) override {
    if (desk_) census->add_peer(id(), to_string(peer().address()));
    if (const auto [orders, since] = peer().unanswered(); orders > 0) {
      census->add_wait(id(), {peer().name() + " has not answered", now() - since});
    }
  }

  void be_killed(const Status& reason) override { lose(reason); }

  void on_down(const caf::actor_addr& /*source*/, const Status& reason) override {
    const Status loss{reason.code == Code::aborted ? Code::aborted : Code::unavailable,
                      reason.message};
    if (!desk_ || (farewell_ && farewell_->has_link_ended)) return lose(loss);
    if (!farewell_) await_last_words(loss);
  }

  void on_exit(const Status& reason) override {
    peer().lose(reason);
    request_.reply->deliver({reason});
  }

  ConnectRequest request_;
  RemoteNode node_;
  RemoteDesk desk_;
  Deadline renewal_due_;
  std::optional<Farewell> farewell_;
};

}  // namespace

RemoteExecutorActor spawn_remote_executor(caf::actor_system& system, ServicesPtr services,
                                          ConnectRequest request) {
  return system.spawn<Hosted<RemoteExecutor>>(std::move(services), std::move(request));
}

}  // namespace troupe
