#include "runtime/remote/joint_call.hpp"

#include <numeric>

#include "runtime/remote/agreement.hpp"
#include "runtime/remote/cut.hpp"
#include "runtime/remote/errands.hpp"

namespace troupe {
namespace {

class JointCall : public std::enable_shared_from_this<JointCall> {
 public:
  JointCall(std::shared_ptr<Venture> venture, ReplyPtr reply)
      : venture_(std::move(venture)), reply_(std::move(reply)), terms_(venture_->terms) {
    terms_.stop = stop_.get_token();
    if (!terms_.runner) terms_.runner = cluster().session().services().compute;
  }

  void start() {
    const bool are_inputs_in_place = stage([this] {
      plan();
      watch();
      for (Move& move : moves_) start_move(move);
    });
    if (are_inputs_in_place) run_parts();
  }

 private:
  /// What one task does.
  struct Part {
    /// Null for this process.
    PeerPtr peer;
    /// Null for an op.
    DefinitionPtr function;
    Slots inputs;
    Slots outputs;
    /// The positions of its outputs among the request's.
    std::vector<int> positions;
  };

  /// A remote tensor on its way to another task.
  struct Move {
    SlotPtr source;
    PeerPtr destination;
    SlotPtr copy;
  };

  Cluster& cluster() const { return *venture_->cluster; }
  const Request& request() const { return *venture_->request; }
  PeerPtr peer_of(const std::string& task) const {
    return cluster().peer_of(DeviceName::parse(task));
  }

  void plan() {
    for (const SlotPtr& input : request().inputs) {
      input->require_usable();
      if (input->remote) input->remote->peer->require_alive();
    }
    require(!request().instance,
            "function '{}' was instantiated for other dtypes, shapes or devices", request().name());
    target_ = target_task(request());
    if (request().op != nullptr) {
      venture_->dispatcher->apply_policy_across_tasks(request(), target_);
      add_part(
          {target_, nullptr, counting(std::ssize(request().inputs)), counting(request().outputs)});
    } else {
      const auto cut = Cut::of(request(), target_, *venture_->dispatcher);
      Device& host = *venture_->dispatcher->placement().devices.front();
      for (Tensor& hint : cut->type_hints(request(), host)) {
        hints_.emplace_back(std::make_shared<Slot>())->value = std::move(hint);
      }
      for (const Cut::Piece& piece : cut->pieces) add_part(piece);
      for (const auto& [from, to] : cut->crossings) join(peer_of(from), peer_of(to));
    }
    for (const auto& [from, to] : request().named_tasks().transfers) {
      prepare_transfer(peer_of(from), peer_of(to));
    }
    agreement_.emplace(parts_.size());
    needs_agreement_ = parts_.size() > 1 && request().has_side_effects() && !request().is_rehearsal;
  }

  static std::vector<int> counting(std::ptrdiff_t count) {
    std::vector<int> positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }

  void add_part(const Cut::Piece& piece) {
    Part& part = parts_.emplace_back(Part{peer_of(piece.task), piece.function});
    for (const int input : piece.inputs) {
      const auto hint = input - std::ssize(request().inputs);
      part.inputs.push_back(hint < 0 ? copy_for(request().inputs[input], part.peer) : hints_[hint]);
    }
    part.positions = piece.outputs;
    for (std::size_t i = 0; i < piece.outputs.size(); ++i) {
      part.outputs.push_back(std::make_shared<Slot>());
    }
  }

  /// `input` where `peer` can read it. An order brings along what is in this process.
  SlotPtr copy_for(const SlotPtr& input, const PeerPtr& peer) {
    if (!input->remote || input->remote->peer == peer) return input;
    for (const Move& move : moves_) {
      if (move.source == input && move.destination == peer) return move.copy;
    }
    has_copies_ = true;
    auto copy = std::make_shared<Slot>();
    if (const KeptPtr mirror = is_mirrored(peer) ? input->mirrored().find(peer) : nullptr) {
      copy->kind = Slot::Kind::remote;
      copy->remote = std::static_pointer_cast<RemoteValue>(mirror);
      return copy;
    }
    if (peer) join(input->remote->peer, peer);
    return moves_.emplace_back(Move{input, peer, copy}).copy;
  }

  bool is_mirrored(const PeerPtr& destination) const {
    return destination && venture_->mirroring == MirroringPolicy::all;
  }

  /// Lets values cross between two tasks, at the call's own rendezvous.
  void join(const PeerPtr& one, const PeerPtr& other) {
    if (!terms_.joint) terms_.joint = cluster().switchboard().open();
    depend_on_link(one, other, *terms_.joint);
  }

  /// The same for the application's own sends and receives, at its rendezvous.
  void prepare_transfer(const PeerPtr& from, const PeerPtr& to) {
    require(terms_.rendezvous != nullptr, "a transfer between tasks needs CallOptions::rendezvous");
    require(cluster().switchboard().has_opened(terms_.rendezvous->channel),
            "the rendezvous belongs to another context");
    wire_.follow(terms_.rendezvous->aborted);
    depend_on_link(from, to, *terms_.rendezvous);
  }

  void depend_on_link(const PeerPtr& one, const PeerPtr& other, const SharedRendezvous& meeting) {
    for (const PeerPtr& peer : {one, other}) {
      if (!peer) continue;
      peer->require_alive();
      wire_.follow(peer->lost());
      share_rendezvous(peer, meeting);
    }
    if (one && other && one != other) wire_.follow(cluster().introduce(one, other));
  }

  /// A stop is only passed on: the parts know whether they have committed, and so they answer.
  void watch() {
    wire_.follow(venture_->terms.stop);
    if (wire_.has_tripped()) throw Error(wire_.reason());
    watcher_.emplace(wire_.token(), [this] {
      if (!agreement_->call_off()) return;
      // A part's end may drop the last owner of this.
      const std::stop_source source = stop_;
      source.request_stop();
    });
  }

  /// Calls `launch`, which starts things that `expect` an end. True if all have succeeded already.
  /// Otherwise the last of them goes on.
  bool stage(FunctionRef<void()> launch) {
    ++outstanding_;
    if (const Status status = attempt(launch); !status.ok()) {
      fail_with(status);
      return false;
    }
    return --outstanding_ == 0;
  }

  Ended expect(Task on_success = {}) {
    ++outstanding_;
    return [self = shared_from_this(), on_success = std::move(on_success)](const Status& status) {
      if (!status.ok()) return self->fail_with(status);
      if (on_success) on_success();
      if (--self->outstanding_ > 0) return;
      if (self->have_parts_started_) return self->succeed();
      // This may be a link's thread, and a part in this process may have to be compiled.
      self->terms_.runner->post([self] { self->run_parts(); });
    };
  }

  void start_move(Move& move) {
    const PeerPtr& source = move.source->remote->peer;
    if (!move.destination) {
      const auto take = [copy = move.copy](Tensor value) { copy->value = std::move(value); };
      return source->send(fetching(*move.source->remote, terms_, take, expect()));
    }
    const Attributes attributes = joint_transfer(source->task(), move.destination->task(),
                                                 fmt::format("input_{}", &move - moves_.data()));
    const Call terms{.deadline = terms_.deadline, .stop = terms_.stop, .joint = terms_.joint};
    post_run(
        source,
        {.op = &definition_of("_Send"), .attributes = &attributes, .inputs = {&move.source, 1}}, {},
        terms, {}, expect());
    source->flush();
    const auto mirror = [this, &move] {
      if (!is_mirrored(move.destination)) return;
      move.source->mirrored().on(move.destination, [&] { return KeptPtr(move.copy->remote); });
    };
    post_run(move.destination,
             {.op = &definition_of("_Recv"), .attributes = &attributes, .outputs = 1}, {move.copy},
             terms, {}, expect(mirror));
    move.destination->flush();
  }

  void run_parts() {
    have_parts_started_ = true;
    const bool is_done = stage([this] {
      if (wire_.has_tripped()) throw Error(wire_.reason());
      std::unique_lock in_order(cluster().launching(), std::defer_lock);
      if (needs_agreement_) in_order.lock();
      for (Part& part : parts_) {
        if (part.peer) start_on_node(part);
      }
      for (Part& part : parts_) {
        if (!part.peer) start_here(part);
      }
    });
    if (is_done) succeed();
  }

  Request request_of(const Part& part, const std::string& device) const {
    Request made = request();
    made.function = part.function.get();
    made.inputs = span_of(part.inputs);
    made.outputs = static_cast<int>(part.outputs.size());
    made.device = device;
    // What has moved has been judged, and lies wherever it has arrived.
    if (has_copies_) made.policy = PlacementPolicy::silent;
    return made;
  }

  /// The type and the index that the request asks for apply on its own task only.
  std::string device_on(const std::string& task) const {
    return task == target_ ? without_task(request().device) : "";
  }

  void start_on_node(Part& part) {
    const std::string device = device_on(part.peer->task());
    RunTerms how{.mirroring = venture_->mirroring, .id = part.peer->next_id()};
    if (needs_agreement_) {
      how.prepared = [self = shared_from_this(), &part, id = how.id] {
        self->agreement_->prepare(self->position_of(part),
                                  [peer = part.peer, id] { peer->send(committing(id)); });
      };
    }
    post_run(part.peer, request_of(part, device), part.outputs, terms_, std::move(how),
             expect_end_of(part));
    part.peer->flush();
  }

  void start_here(Part& part) {
    const std::string device = device_on(std::string(local_task));
    Call call = terms_;
    call.id = cluster().session().next_id();
    if (needs_agreement_) {
      call.agree = [self = shared_from_this(), &part](Task commit) {
        self->agreement_->prepare(self->position_of(part), std::move(commit));
      };
    }
    run_at_once(
        cluster().session(),
        std::make_unique<EagerJob>(venture_->dispatcher, request_of(part, device), part.function,
                                   std::move(call), part.outputs, expect_end_of(part)));
  }

  std::size_t position_of(const Part& part) const { return &part - parts_.data(); }

  /// A brief part has nothing to commit, and ends without asking.
  Ended expect_end_of(const Part& part) {
    if (!needs_agreement_) return expect();
    return expect([this, &part] { agreement_->prepare(position_of(part), {}); });
  }

  void fail_with(Status status) {
    wire_.explain(status);
    wire_.trip(status);
    reply_->deliver({status});
  }

  void succeed() {
    for (const Part& part : parts_) {
      for (std::size_t i = 0; i < part.outputs.size(); ++i) {
        venture_->outputs[part.positions[i]]->take_contents(*part.outputs[i]);
      }
    }
    reply_->deliver({});
  }

  std::shared_ptr<Venture> venture_;
  ReplyPtr reply_;
  Call terms_;
  std::string target_;
  std::vector<SlotPtr> hints_;
  std::vector<Move> moves_;
  std::vector<Part> parts_;
  bool has_copies_ = false;
  bool needs_agreement_ = false;
  bool have_parts_started_ = false;
  std::atomic<int> outstanding_ = 0;

  std::optional<Agreement> agreement_;
  std::stop_source stop_;
  Tripwire wire_;
  /// Last, so that it is not running when the rest is destroyed.
  std::optional<StopCallback> watcher_;
};

}  // namespace

void start_joint_call(std::shared_ptr<Venture> venture, ReplyPtr reply) {
  std::make_shared<JointCall>(std::move(venture), std::move(reply))->start();
}

}  // namespace troupe
