#include <set>

#include "actors/rpc/packet_batch.hpp"
#include "actors/rpc/remote_send.hpp"
#include "actors/rpc/rpc_request.hpp"
#include "actors/support/actor.hpp"

namespace troupe {
namespace {

/// The client's end of a session on another node. It owns the pending requests, and ends each once:
/// by its response, its deadline or the loss of the node. It passes cancels, votes and commits
/// between the steps here and their parts there, and renews the lease. The session ends with it.
class RemoteExecutor final : public ActorState<RemoteExecutorActor> {
 public:
  static constexpr const char* name = "troupe.remote_executor";
  static constexpr std::size_t max_pending = 16384;
  /// The node keeps each deadline too, and its error says more. This is how long that error may
  /// take to arrive.
  static constexpr std::chrono::milliseconds response_grace{50};
  /// How much longer than its deadline a part that has voted may take to confirm the decision.
  static constexpr std::chrono::seconds decision_grace{10};
  /// How long a release waits for a request to travel with.
  static constexpr std::chrono::milliseconds release_delay{5};
  /// How long one of the two connections is read after the other has ended. The link may still hold
  /// responses, and CAF may still deliver the reason.
  static constexpr std::chrono::milliseconds close_grace{250};

  RemoteExecutor(Self self, WorkerEnvPtr env, SessionActor local_session, RemoteTaskPtr task,
                 ConnectOptions options, Promise<> connected)
      : ActorState(self, std::move(env)),
        local_session_(std::move(local_session)),
        task_(std::move(task)),
        options_(std::move(options)),
        connected_(std::move(connected)) {}

  Behavior behavior() {
    connect();
    return {
        [this](SubmitRequests& message) {
          for (RpcRequestPtr& request : message.requests) send_request(std::move(request));
          writer_.flush();
        },
        [this](PacketArrived& arrived) {
          if (const Status status = catch_status([&] { read(std::move(arrived.packet)); });
              !status.ok()) {
            quit_as_lost(status);
          }
        },
        [this](const Cancel& cancel) {
          if (const auto found = pending_.find(cancel.call); found != pending_.end()) {
            cancel_on_node(found->second, cancel.reason);
          }
        },
        [this](const Commit& commit) { send_commit(commit.call); },
        [this](const RequestRejected& rejected) {
          finish(rejected.cancel.call, with_task_name(rejected.cancel.reason));
        },
        [this](ObjectsReleased) { set_alarm(releases_due_ = now() + release_delay); },
        [this](const NodeConnected& connected) { request_session(connected); },
        [this](SessionOpened& opened) { open(std::move(opened)); },
        [this](const SessionRefused& refused) { quit_as_lost(refused.reason); },
        [this](const LinkLost& lost) {
          if (lost.peer == actor_connection) return quit_as_lost(lost.reason);
          if (closing_) return quit_as_lost(closing_->reason);
          begin_closing(lost.reason, true);
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          on_timer();
        },
    };
  }

 private:
  /// The `peer` of a LinkLost that is about CAF's connection, and not about the link.
  static constexpr int actor_connection = 1;

  struct PendingRequest {
    RpcRequestPtr request;
    TimePoint sent;
    TimePoint deadline;
    std::uint64_t batch = 0;
    /// False for a link between two nodes, whose response comes only when it is lost.
    bool is_call = true;
    /// Once the commit or a cancel has been sent, the other must not follow.
    bool is_decided = false;
    std::unique_ptr<StopCallback> on_stop;
  };

  struct Closing {
    Status reason;
    TimePoint due;
    bool has_link_ended = false;
  };

  void connect() {
    const auto lost = [self = handle()](Status reason) {
      send_async(self, LinkLost{.reason = std::move(reason), .peer = actor_connection});
    };
    const Future<caf::strong_actor_ptr> node = env().connect(task_->address(), lost);
    node.then([self = handle(), node](const Status& status) {
      send_async(self, NodeConnected{status, node.take()});
    });
  }

  void request_session(const NodeConnected& connected) {
    if (!connected.status.ok()) return quit_as_lost(connected.status);
    node_ = caf::actor_cast<RemoteNode>(connected.node);
    self_->monitor(node_);
    send(node_, OpenSession{handle(), options_.config});
  }

  void open(SessionOpened opened) {
    if (session_) return;
    require(opened.session && !opened.devices.empty(), "{} offers no device", task_->name());
    self_->monitor(session_ = opened.session);
    const LinkPtr link =
        env().transport->connect(task_->address(), opened.link_token, link_events());
    writer_ = {PacketKind::requests, link};
    task_->open({handle(), session_, link}, std::move(opened.devices),
                opened.advertised.host.empty() ? task_->address() : opened.advertised);
    connected_.set_status({});
    on_timer();
  }

  void send_request(RpcRequestPtr request) {
    const CallContext& context = request->context;
    // An executor bounds its own requests, and the node must see each of them to keep their order.
    if (pending_.size() >= max_pending && request->message.executor() == 0) {
      return context.done.set_status(with_task_name(
          {Code::resource_exhausted, fmt::format("{} requests are pending", max_pending)}));
    }
    PendingRequest& pending =
        pending_[context.id] = {.sent = now(),
                                .deadline = context.deadline + response_grace,
                                .is_call = !request->message.has_connect_peer(),
                                .on_stop = cancel_on(context.stop, handle(), context.id)};
    set_alarm(pending.deadline);
    if (context.parent && parents_.insert(context.parent.address()).second) {
      self_->monitor(context.parent);
    }
    request->message.set_id(context.id);
    request->message.set_timeout_ns(
        std::chrono::nanoseconds(context.deadline - pending.sent).count());
    pending.batch = write(std::move(request->message), std::move(request->tensors));
    request->operands.clear();
    pending.request = std::move(request);
  }

  std::uint64_t write(schema::Request message, std::vector<Tensor> tensors = {}) {
    add_releases(message, false);
    return writer_.add(std::move(message), std::move(tensors));
  }

  void add_releases(schema::Request& message, bool notify_on_next) {
    for (const auto& [id, index] : task_->take_releases(notify_on_next)) {
      schema::ObjectId& object = *message.add_releases();
      object.set_id(id);
      object.set_index(index);
    }
  }

  /// Returns false if a commit or a cancel has been sent already.
  bool decide(PendingRequest& pending) {
    if (pending.deadline == TimePoint::max()) {
      pending.deadline = std::max(now(), pending.request->context.deadline) + decision_grace;
      set_alarm(pending.deadline);
    }
    return !std::exchange(pending.is_decided, true);
  }

  /// Only the node knows whether the call has committed, so the request stays pending.
  void cancel_on_node(PendingRequest& pending, const Status& reason) {
    if (!decide(pending)) return;
    send(session_, CancelRemoteCall{{pending.request->context.id, reason}, pending.batch});
  }

  /// The commit takes the link, which is much faster than CAF.
  void send_commit(CallId call) {
    const auto found = pending_.find(call);
    if (found == pending_.end() || !decide(found->second)) return;
    schema::Request message;
    message.mutable_commit()->set_request(call);
    write(std::move(message));
    writer_.flush();
  }

  void read(Packet packet) {
    if (is_kind(packet, PacketKind::remote_send)) {
      return send(local_session_, decode_remote_send(std::move(packet)));
    }
    BatchReader<schema::ResponseBatch> reader(std::move(packet), "a node's responses");
    for (const schema::Response& response : reader.entries()) {
      std::vector<Tensor> tensors;
      Status status = catch_status([&] { tensors = reader.take_tensors(response.tensors()); });
      if (response.code() != 0) status = {static_cast<Code>(response.code()), response.message()};
      const auto found = pending_.find(response.id());
      if (found == pending_.end()) continue;
      const RpcRequest& request = *found->second.request;
      if (response.is_vote()) {
        // Until the decision, the deadlines of the other parts bound the wait.
        if (!found->second.is_decided) found->second.deadline = TimePoint::max();
        require(static_cast<bool>(request.context.coordinator), "it has voted unasked");
        send(request.context.coordinator, Vote{response.id(), with_task_name(status), handle()});
        continue;
      }
      if (status.ok() && request.on_response) {
        status = catch_status([&] { request.on_response(response, std::move(tensors)); });
      }
      finish(response.id(), with_task_name(status));
    }
  }

  Status with_task_name(const Status& status) const {
    if (status.ok()) return status;
    return {status.code, fmt::format("{}: {}", task_->name(), status.message)};
  }

  void finish(CallId call, Status status) {
    const auto found = pending_.find(call);
    if (found == pending_.end()) return;
    // What the request holds is dropped before its caller goes on.
    const Promise<> done = std::move(found->second.request->context.done);
    pending_.erase(found);
    done.set_status(std::move(status));
  }

  void on_timer() {
    if (closing_ && closing_->due <= now()) return quit_as_lost(closing_->reason);
    if (closing_) set_alarm(closing_->due);
    send_releases_if_due();
    for (auto next = pending_.begin(); next != pending_.end();) {
      const auto& [call, pending] = *next++;
      if (pending.deadline > now()) {
        set_alarm(pending.deadline);
        continue;
      }
      // A part that the node has received late would otherwise keep its locks for long.
      const Status late{Code::deadline_exceeded, "it did not answer in time"};
      cancel_on_node(pending_.at(call), late);
      finish(call, with_task_name(late));
    }
    if (!session_ || options_.renewal == TimePoint::duration::zero()) return;
    if (renewal_due_ <= now()) {
      send(session_, KeepAlive{});
      renewal_due_ = now() + options_.renewal;
    }
    set_alarm(renewal_due_);
  }

  void send_releases_if_due() {
    if (releases_due_ == TimePoint::max()) return;
    if (releases_due_ > now()) return set_alarm(releases_due_);
    releases_due_ = TimePoint::max();
    schema::Request message;
    add_releases(message, true);
    if (message.releases().empty()) return;
    writer_.add(std::move(message), {});
    writer_.flush();
  }

  void begin_closing(const Status& reason, bool has_link_ended) {
    closing_ = {reason, now() + close_grace, has_link_ended};
    set_alarm(closing_->due);
  }

  void quit_as_lost(const Status& reason) {
    quit({reason.code, fmt::format("{} {}: {}", session_ ? "lost" : "cannot connect to",
                                   task_->name(), reason.message)});
  }

  /// The number of calls that wait for a response, and when the oldest was sent.
  std::pair<std::size_t, TimePoint> pending_calls() const {
    std::pair<std::size_t, TimePoint> all{0, TimePoint::max()};
    for (const auto& [call, pending] : pending_) {
      if (pending.is_call) all = {all.first + 1, std::min(all.second, pending.sent)};
    }
    return all;
  }

  Summary summary() const override {
    // A training job that looks for a lost worker fails to connect five times a second.
    if (!session_) return {.state = "connecting to " + task_->name(), .is_idle = true};
    return {"for " + task_->name(), pending_calls().first};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    if (session_) report->add_peer(id(), to_string(task_->address()));
    if (const auto [calls, since] = pending_calls(); calls > 0) {
      report->add_wait(id(), {task_->name() + " has not answered", now() - since});
    }
  }

  void on_kill(const Status& reason) override { quit_as_lost(reason); }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (parents_.erase(source) > 0) {
      for (auto& [call, pending] : pending_) {
        if (pending.request->context.parent == source) cancel_on_node(pending, reason);
      }
      return;
    }
    const Status loss{reason.code == Code::aborted ? Code::aborted : Code::unavailable,
                      reason.message};
    if (!session_ || (closing_ && closing_->has_link_ended)) return quit_as_lost(loss);
    if (!closing_) begin_closing(loss, false);
  }

  /// The pending requests fail with the reason as they are destroyed.
  void on_exit(const Status& reason) override {
    task_->close(reason);
    connected_.set_status(reason);
  }

  SessionActor local_session_;
  RemoteTaskPtr task_;
  ConnectOptions options_;
  Promise<> connected_;
  RemoteNode node_;
  RemoteSession session_;
  BatchWriter<schema::RequestBatch> writer_{PacketKind::requests, {}};
  std::map<CallId, PendingRequest> pending_;
  /// The steps whose exit cancels some of the requests.
  std::set<caf::actor_addr> parents_;
  TimePoint releases_due_ = TimePoint::max();
  TimePoint renewal_due_;
  std::optional<Closing> closing_;
};

}  // namespace

RemoteExecutorActor spawn_remote_executor(const WorkerEnvPtr& env, SessionActor session,
                                          RemoteTaskPtr task, ConnectOptions options,
                                          Promise<> connected) {
  return spawn_actor<RemoteExecutor>(env, std::move(session), std::move(task), std::move(options),
                                     std::move(connected));
}

}  // namespace troupe
