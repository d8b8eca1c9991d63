#include <deque>

#include "actors/session.hpp"
#include "actors/worker/request_handler.hpp"
#include "messages/support/random_token.hpp"

namespace troupe {
namespace {

/// The session of a client in another process. It lasts until the client exits, its link breaks or
/// its lease runs out. Each batch of requests is one message. A compute thread handles the batch,
/// and the session responds to the requests that have not ended by then.
class WorkerSession final : public SessionState<WorkerSessionActor> {
 public:
  static constexpr std::size_t max_peer_links = 4096;

  WorkerSession(Self self, WorkerEnvPtr env, OpenSession request)
      : SessionState(self, std::move(env), request.config.task),
        client_(std::move(request.client)),
        config_(std::move(request.config)) {}

  Behavior behavior() {
    open();
    return behavior_with(
        [this](PacketArrived& arrived) { read(std::move(arrived.packet), arrived.epoch); },
        [this](const BatchHandled& handled) { end_batch(*handled.batch); },
        [this](const RequestEnded& ended) { respond(ended.request); },
        [this](const Vote& vote) {
          schema::Response response = response_to(vote.call, vote.status);
          response.set_is_vote(true);
          write(std::move(response));
        },
        [this](const CancelRemoteCall& cancel) { cancel_request(cancel); },
        [this](const ConnectPeer& request) { connect_peer(request); },
        [this](KeepAlive) { last_message_at_ = now(); },
        [this](const LinkLost& lost) { on_link_lost(lost.epoch, lost.reason); },
        [this](const Timer& timer) {
          clear_alarm(timer);
          check_lease();
        });
  }

 private:
  /// A link's messages carry the id of the request that opened it as their epoch.
  static constexpr CallId client_link = 0;

  struct PeerLink {
    CallId request = 0;
    std::string name;
    LinkPtr link;
  };

  void open() {
    self_->monitor(client_);
    const std::uint64_t token = random_token();
    Link::Events events = link_events(client_link);
    events.budget = budget_;
    events.is_paced = true;
    link_ = env().transport->accept(token, std::move(events));
    writer_ = {PacketKind::responses, link_};
    handler_ = std::make_shared<RequestHandler>(shared_env(), handle(), config_, budget_, link_,
                                                activity_);
    SessionOpened opened{handle(), {}, env().advertised, token};
    if (opened.advertised.port == 0) opened.advertised.port = env().transport->port();
    for (const DevicePtr& device : env().devices) {
      const DeviceName& own = device->name();
      opened.devices.push_back({own.type.value(), own.index.value(), device->incarnation()});
    }
    send(client_, std::move(opened));
    check_lease();
  }

  void read(Packet packet, CallId link) {
    if (link == client_link) last_message_at_ = now();
    if (link != client_link || is_kind(packet, PacketKind::remote_send)) {
      const Status status = catch_status([&] { receive(decode_remote_send(std::move(packet))); });
      if (!status.ok()) on_link_lost(link, status);
      return;
    }
    ++activity_->batches_arrived;
    batches_.push_back({.packet = std::move(packet), .arrival = last_message_at_});
    begin_batch();
  }

  void begin_batch() {
    if (!handler_ || batches_.empty()) return;
    RequestBatch batch = std::move(batches_.front());
    batches_.pop_front();
    batch.pending_allowance = RequestHandler::max_pending - pending_.size();
    const auto [first, last] = early_cancels_.equal_range(++batches_begun_);
    for (auto next = first; next != last; ++next) batch.cancels.push_back(next->second);
    early_cancels_.erase(first, last);
    env().compute->post([handler = std::move(handler_), batch = std::move(batch)]() mutable {
      RequestHandler::handle_batch(std::move(handler), std::move(batch));
    });
  }

  void end_batch(HandledBatch& batch) {
    // A client that sends a malformed batch loses its session.
    if (!batch.status.ok()) return on_link_lost(client_link, batch.status);
    handler_ = std::move(batch.handler);
    for (PendingResponse& pending : batch.pending) {
      pending.done.then([session = handle(), request = pending.request](const Status&) {
        send_inline(session, RequestEnded{request});
      });
      const CallId request = pending.request;
      require(pending_.try_emplace(request, std::move(pending)).second,
              "request {} is pending already", request);
    }
    activity_->has_pending_requests = !pending_.empty();
    const auto [first, last] = early_cancels_.equal_range(batches_begun_);
    for (auto next = first; next != last; ++next) cancel_pending(next->second);
    early_cancels_.erase(first, last);
    begin_batch();
  }

  void respond(CallId request) {
    const PendingResponse pending = std::move(pending_.extract(request).mapped());
    activity_->has_pending_requests = !pending_.empty();
    auto [response, tensors] = pending.build(env().devices);
    write(std::move(response), std::move(tensors), pending.hold);
  }

  void write(schema::Response response, std::vector<Tensor> tensors = {},
             DrainGate::Hold hold = {}) {
    activity_->count_sent(tensors);
    writer_.add(std::move(response), std::move(tensors), std::move(hold));
    writer_.flush();
  }

  void cancel_request(const CancelRemoteCall& message) {
    const std::uint64_t batches_ended = batches_begun_ - (handler_ ? 0 : 1);
    if (message.batch <= batches_ended) return cancel_pending(message.cancel);
    if (early_cancels_.size() >= RequestHandler::max_pending) return;
    early_cancels_.emplace(message.batch, message.cancel);
    // The request may be far back on the link, and its client need not wait for it.
    if (message.batch > batches_begun_) send(client_, RequestRejected{message.cancel});
  }

  void cancel_pending(const Cancel& cancel) {
    const auto found = pending_.find(cancel.call);
    if (found == pending_.end() || send_to_step(cancel)) return;
    if (found->second.executor) found->second.executor->cancel(cancel);
  }

  void connect_peer(const ConnectPeer& request) {
    const Status refusal = catch_status([&] {
      if (peers_.size() >= max_peer_links && !peers_.contains(request.task)) {
        fail(Code::resource_exhausted, "the session has links to {} tasks already", max_peer_links);
      }
      Link::Events events = link_events(request.request);
      events.budget = budget_;
      Transport& transport = *env().transport;
      LinkPtr link = request.address ? transport.connect(*request.address, request.token, events)
                                     : transport.accept(request.token, events);
      const PeerLink old =
          std::exchange(peers_[request.task], {request.request, request.name, std::move(link)});
      if (old.link) write(response_to(old.request, {Code::aborted, "the link was replaced"}));
    });
    if (!refusal.ok()) write(response_to(request.request, refusal));
  }

  void on_link_lost(CallId link, const Status& reason) {
    if (link == client_link)
      return quit({Code::cancelled, "the client is gone: " + reason.message});
    const auto lost =
        std::ranges::find_if(peers_, [&](const auto& peer) { return peer.second.request == link; });
    if (lost == peers_.end()) return;
    write(response_to(
        link, {Code::unavailable, fmt::format("lost {}: {}", lost->second.name, reason.message)}));
    // A send that comes now must not hide the reason behind an error of its own, so the link stays.
    lost->second.request = client_link;
  }

  void check_lease() {
    if (config_.lease_ns <= 0) return;
    const TimePoint expiry =
        last_message_at_ + std::min(std::chrono::nanoseconds(config_.lease_ns), max_timeout);
    if (now() >= expiry) return quit({Code::aborted, "the session's lease has run out"});
    set_alarm(expiry);
  }

  bool is_in_cluster() const override { return true; }

  LinkPtr link_to(const std::string& task) const override {
    if (task == local_task) return link_;
    const auto found = peers_.find(task);
    return found != peers_.end() ? found->second.link : nullptr;
  }

  const RendezvousActor& rendezvous(std::uint64_t id) override {
    rendezvous_table().open_unless_known(id);
    return SessionState::rendezvous(id);
  }

  Summary summary() const override {
    return {fmt::format("{} of client {}", task(), config_.context),
            pending_.size() + batches_.size()};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    SessionState::add_to_report(report);
    report->edit([&](NodeReport& totals) { totals.session_bytes += budget_->used(); });
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (source == client_.address()) return on_link_lost(client_link, reason);
    SessionState::on_down(source, reason);
  }

  ClientActor client_;
  SessionConfig config_;
  MemoryBudget::Ptr budget_ = std::make_shared<MemoryBudget>(env().session_memory);
  TimePoint last_message_at_ = now();
  LinkPtr link_;
  ResponseWriter writer_{PacketKind::responses, {}};
  std::shared_ptr<SessionActivity> activity_ = std::make_shared<SessionActivity>();
  /// Null while a compute thread has it.
  std::shared_ptr<RequestHandler> handler_;
  /// The batches that wait for the handler. The link's pacing bounds them.
  std::deque<RequestBatch> batches_;
  std::uint64_t batches_begun_ = 0;
  std::map<CallId, PendingResponse> pending_;
  /// Cancels whose requests have not been handled yet, by batch.
  std::multimap<std::uint64_t, Cancel> early_cancels_;
  /// The links to other nodes, by task.
  std::map<std::string, PeerLink> peers_;
};

}  // namespace

WorkerSessionActor spawn_worker_session(const WorkerEnvPtr& env, OpenSession request) {
  return spawn_actor<WorkerSession>(env, std::move(request));
}

}  // namespace troupe
