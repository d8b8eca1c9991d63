#include "runtime/remote/errands.hpp"

#include "actors/peer.hpp"
#include "actors/shared_rendezvous.hpp"
#include "actors/waiting_caller.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/fail.hpp"
#include "messages/metadata_codec.hpp"
#include "messages/schema_codec.hpp"
#include "messages/wire_codec.hpp"
#include "runtime/remote/tasks.hpp"

namespace troupe {
namespace {

void refer_to(const Kept& kept, schema::ObjectId& object) {
  object.set_id(kept.id);
  object.set_index(kept.index);
}

Errand errand_within(const Settings& settings) {
  return {.deadline = deadline_after(settings.timeout), .stop = settings.stop};
}

/// Posts an order that makes something. Whoever uses that learns of a failure from the node.
KeptPtr post_making(const PeerPtr& peer, Errand errand) {
  auto kept = std::make_shared<Kept>(peer);
  errand.order.set_id(kept->id);
  errand.answered = [weak = std::weak_ptr(kept)](const Status& status, const auto&, const auto&) {
    if (const KeptPtr made = status.ok() ? nullptr : weak.lock()) made->is_void = true;
  };
  peer->post(std::move(errand));
  return kept;
}

Errand defining(const Definition& function, Errand errand) {
  errand.order.mutable_define()->set_name(function.name);
  Graph graph = function.graph;
  for (GraphNode& node : graph.nodes) node.device = without_task(node.device);
  errand.tensors = {encode_function(graph)};
  return errand;
}

void add_input(const PeerPtr& peer, const Slot& slot, MirroringPolicy mirroring, Errand& errand,
               std::vector<KeptPtr>& twins) {
  schema::Order::Run::Input& input = *errand.order.mutable_run()->add_inputs();
  if (slot.remote) return refer_to(*slot.remote, *input.mutable_kept());
  if (slot.kind == Slot::Kind::literal || mirroring == MirroringPolicy::none) {
    input.set_is_literal(slot.kind == Slot::Kind::literal);
    errand.tensors.push_back(to_host(slot.value));
    return;
  }
  twins.push_back(slot.mirrored().on(peer, [&] {
    Errand keeping{.tensors = {to_host(slot.value)}, .deadline = errand.deadline};
    keeping.order.mutable_keep();
    return post_making(peer, std::move(keeping));
  }));
  refer_to(*twins.back(), *input.mutable_kept());
}

void fill(const schema::Answer& answer, std::span<const SlotPtr> outputs) {
  require(answer.outputs_size() == std::ssize(outputs), "it gave {} outputs instead of {}",
          answer.outputs_size(), outputs.size());
  for (int i = 0; i < answer.outputs_size(); ++i) {
    const schema::Answer::Output& output = answer.outputs(i);
    RemoteValue& value = *outputs[i]->remote;
    require(output.device() < value.peer->devices().size(), "it has no device {}", output.device());
    if (output.has_type()) value.type = decode_type(output.type());
    value.device = output.device();
    value.is_variable = output.is_variable();
    outputs[i]->kind = Slot::Kind::remote;
  }
}

Tensor only_one(std::vector<Tensor> tensors) {
  require(tensors.size() == 1, "{} values came instead of one", tensors.size());
  return std::move(tensors[0]);
}

}  // namespace

Errand errand_for(const PeerPtr& peer, const Call& terms,
                  std::function<void(const schema::Answer&, std::vector<Tensor>)> read,
                  Ended ended) {
  Errand errand{.deadline = terms.deadline, .stop = terms.stop};
  if (terms.container) {
    const auto twins = terms.container->get<Twins>("troupe.twins");
    errand.order.set_container(twins->on(peer, [&] { return std::make_shared<Kept>(peer); })->id);
  }
  if (terms.rendezvous) {
    share_rendezvous(peer, *terms.rendezvous);
    errand.order.set_rendezvous(terms.rendezvous->channel);
  }
  errand.order.set_collects_metadata(terms.collector != nullptr);
  const Deadline sent = terms.collector ? Deadline::clock::now() : Deadline();
  // The peer outlives its pending orders, which must not own it.
  errand.answered = [&node = *peer, collector = terms.collector, sent, read = std::move(read),
                     ended = std::move(ended)](const Status& status, const schema::Answer& answer,
                                               std::vector<Tensor> tensors) {
    if (status.ok() && collector && answer.has_metadata()) {
      RunMetadata metadata =
          decode_metadata(answer.metadata(), {node.task(), sent, node.clock_gap()});
      metadata.addresses[full_name_on(node.task(), {})] = to_string(node.address());
      collector->add(std::move(metadata));
    }
    if (status.ok()) read(answer, std::move(tensors));
    ended(status);
  };
  return errand;
}

void share_rendezvous(const PeerPtr& peer, const SharedRendezvous& rendezvous) {
  rendezvous.twins->on(
      peer, [&] { return std::make_shared<Kept>(peer, rendezvous.channel, Kept::channel_index); });
}

Response ask(Peer& peer, Errand errand) {
  const auto caller = std::make_shared<WaitingCaller>();
  const auto response = std::make_shared<Response>();
  errand.answered = [response, reply = caller->reply()](const Status& status,
                                                        const schema::Answer& answer,
                                                        std::vector<Tensor> tensors) {
    *response = {answer, std::move(tensors)};
    reply->deliver({status});
  };
  peer.send(std::move(errand));
  peer.await(*caller);
  return std::move(*response);
}

void post_run(const PeerPtr& peer, const Request& request, const Slots& outputs, const Call& terms,
              RunTerms how, Ended ended) {
  Errand errand = errand_for(
      peer, terms,
      [filled = outputs](const auto& answer, const auto&) { fill(answer, span_of(filled)); },
      std::move(ended));
  schema::Order::Run& run = *errand.order.mutable_run();
  // Held until the order is posted, lest their releases come first.
  std::vector<KeptPtr> twins;
  if (request.op != nullptr) {
    encode_node(request.node(), *run.mutable_op());
  } else {
    twins.push_back(request.function->twins.on(peer, [&] {
      return post_making(peer, defining(*request.function, {.deadline = terms.deadline}));
    }));
    run.set_function(twins.back()->id);
  }
  for (const SlotPtr& input : request.inputs) add_input(peer, *input, how.mirroring, errand, twins);
  run.set_outputs(request.outputs);
  run.set_device(without_task(request.device));
  run.set_placement(static_cast<int>(request.policy));
  run.set_is_rehearsal(request.is_rehearsal);
  run.set_awaits_commit(how.prepared != nullptr);
  errand.prepared = std::move(how.prepared);
  if (terms.joint) {
    share_rendezvous(peer, *terms.joint);
    run.set_joint(terms.joint->channel);
  }
  if (how.lane != nullptr) errand.order.set_lane(how.lane->id);
  const CallId id = how.id != 0 ? how.id : peer->next_id();
  errand.order.set_id(id);
  for (int i = 0; i < request.outputs; ++i) {
    outputs[i]->remote = std::make_shared<RemoteValue>(peer, id, i);
  }
  peer->post(std::move(errand));
}

Errand committing(CallId order) {
  Errand errand;
  errand.order.mutable_commit()->set_order(order);
  return errand;
}

Errand fetching(const Kept& kept, const Call& terms, std::function<void(Tensor)> read,
                Ended ended) {
  Errand errand = errand_for(
      kept.peer, {.deadline = terms.deadline, .stop = terms.stop},
      [read = std::move(read)](const auto&, std::vector<Tensor> tensors) {
        read(only_one(std::move(tensors)));
      },
      std::move(ended));
  refer_to(kept, *errand.order.mutable_fetch());
  return errand;
}

Tensor fetch(const Kept& kept, const Settings& settings) {
  Errand errand = errand_within(settings);
  refer_to(kept, *errand.order.mutable_fetch());
  return only_one(ask(*kept.peer, std::move(errand)).tensors);
}

SlotPtr ask_for_slot(const PeerPtr& peer, Errand errand) {
  auto slot = std::make_shared<Slot>();
  slot->remote = std::make_shared<RemoteValue>(peer);
  errand.order.set_id(slot->remote->id);
  fill(ask(*peer, std::move(errand)).answer, {&slot, 1});
  return slot;
}

SlotPtr keep(const PeerPtr& peer, const Tensor& value, const DeviceName& device, bool is_variable,
             const Settings& settings) {
  Errand errand = errand_within(settings);
  errand.tensors = {to_host(value)};
  schema::Order::Keep& keeping = *errand.order.mutable_keep();
  keeping.set_device(to_string(device.within_task()));
  keeping.set_is_placed(true);
  keeping.set_is_variable(is_variable);
  return ask_for_slot(peer, std::move(errand));
}

void define(const PeerPtr& peer, const Definition& function, const Settings& settings) {
  const auto kept = std::make_shared<Kept>(peer);
  Errand errand = defining(function, errand_within(settings));
  errand.order.set_id(kept->id);
  ask(*peer, std::move(errand));
  function.twins.on(peer, [&] { return KeptPtr(kept); });
}

}  // namespace troupe
