#include "runtime/remote/remote_replica.hpp"

#include <numeric>

#include "messages/digest.hpp"
#include "messages/fail.hpp"
#include "messages/wire_codec.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/errands.hpp"

namespace troupe {
namespace {

/// The lane of all enqueued signatures. Ids start at 1.
constexpr std::uint64_t signature_lane = 0;

class RemoteReplica final : public Replica {
 public:
  RemoteReplica(std::shared_ptr<ContextCore> shared, const PeerPtr& peer)
      : Replica(std::move(shared)), model_(peer) {}

  // The first try sends digests alone, and the second what was missing. Other sessions may push
  // pieces out of the node's cache in between, so a third sends all.
  void load(const Module& module, const DeviceName& device, Deadline deadline) const {
    const std::vector<Tensor> pieces = encode_module(module);
    schema::Order order;
    order.set_id(model_.id);
    schema::Order::Load& load = *order.mutable_load();
    load.set_device(to_string(device.within_task()));
    load.set_is_training_state(module.is_training_state);
    if (module.is_training_state) return void(ask(peer(), {order, pieces, deadline}));
    for (const Tensor& piece : pieces) load.add_digests(digest_of(piece));
    for (int tries = 1;; ++tries) {
      Errand errand{.order = order, .deadline = deadline};
      for (const std::uint32_t piece : load.pieces()) {
        require(piece < pieces.size(), "{} asks for piece {} of a model", peer().name(), piece);
        errand.tensors.push_back(pieces[piece]);
      }
      *load.mutable_pieces() = ask(peer(), std::move(errand)).answer.missing();
      if (load.pieces().empty()) return;
      require(tries < 3, "{} lacks a piece of a model that it was sent", peer().name());
      if (tries < 2) continue;
      load.mutable_pieces()->Resize(static_cast<int>(pieces.size()), 0);
      std::iota(load.mutable_pieces()->begin(), load.mutable_pieces()->end(), 0);
    }
  }

  void start(const std::string& function, Call call) override {
    peer().send(calling(function, std::move(call)));
  }

  void enqueue(const std::string& function, Call call, JobQueue& /*queue*/) override {
    Errand errand = calling(function, std::move(call));
    errand.order.set_lane(signature_lane);
    core().cluster()->note_queued_call(model_.peer);
    peer().send(std::move(errand));
  }

  SlotPtr variable(const std::string& name) override {
    Errand errand{.deadline = deadline_after(Frame::current(core()).timeout)};
    errand.order.mutable_find_variable()->set_model(model_.id);
    errand.order.mutable_find_variable()->set_name(name);
    return ask_for_slot(model_.peer, std::move(errand));
  }

  VariableValues variables(Deadline deadline) override {
    Errand errand{.deadline = deadline};
    errand.order.mutable_read_variables()->set_model(model_.id);
    const auto [answer, tensors] = ask(peer(), std::move(errand));
    require(answer.variables_size() == std::ssize(tensors), "{} sent {} values for {} variables",
            peer().name(), tensors.size(), answer.variables_size());
    VariableValues values;
    for (int i = 0; i < answer.variables_size(); ++i) values[answer.variables(i)] = tensors[i];
    return values;
  }

 private:
  Peer& peer() const { return *model_.peer; }

  Errand calling(const std::string& function, Call call) const {
    const auto succeed = [reply = call.reply](const auto&, std::vector<Tensor> outputs) {
      reply->deliver({.answer = {.tensors = std::move(outputs)}});
    };
    Errand errand =
        errand_for(model_.peer, call, succeed,
                   [reply = call.reply](const Status& status) { reply->deliver({status}); });
    errand.order.mutable_signature()->set_model(model_.id);
    errand.order.mutable_signature()->set_name(function);
    errand.tensors = std::move(call.inputs);
    return errand;
  }

  Kept model_;
};

}  // namespace

std::shared_ptr<Replica> load_on_node(std::shared_ptr<ContextCore> core, const PeerPtr& peer,
                                      const Module& module, const DeviceName& device,
                                      Deadline deadline) {
  auto replica = std::make_shared<RemoteReplica>(std::move(core), peer);
  replica->load(module, device, deadline);
  return replica;
}

void sync_with(const PeerPtr& peer, const Call& terms, ReplyPtr reply) {
  Errand errand{.deadline = terms.deadline, .stop = terms.stop};
  errand.order.mutable_sync();
  errand.order.set_lane(signature_lane);
  errand.answered = [reply = std::move(reply)](const Status& status, const auto&, const auto&) {
    reply->deliver({status});
  };
  peer->send(std::move(errand));
}

}  // namespace troupe
