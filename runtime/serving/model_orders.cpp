// The orders that load and call models.

#include "messages/wire_codec.hpp"
#include "runtime/serving/clerk.hpp"

namespace troupe {

void Clerk::load(Item& item) {
  const schema::Order::Load& load = item.order.load();
  Placement placement = session_->services().placement(DeviceName::parse(load.device()));
  require(load.pieces_size() == std::ssize(item.tensors), "{} pieces are announced, but {} came",
          load.pieces_size(), item.tensors.size());
  std::vector<Tensor> pieces(load.digests_size());
  // Looked up first, because adding the others may push them out.
  for (int i = 0; i < load.digests_size(); ++i) {
    pieces[i] = weights_->find(load.digests(i)).value_or(Tensor());
  }
  for (int i = 0; i < load.pieces_size(); ++i) {
    const std::size_t piece = load.pieces(i);
    require(piece < pieces.size(), "the model has no piece {}", piece);
    // Each is dropped once it is copied, so that the session pays for it only once.
    pieces[piece] = weights_->add(load.digests(piece), std::exchange(item.tensors[i], {}));
  }
  schema::Answer answer;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].dtype() == DType::invalid) answer.add_missing(i);
    bytes += footprint(pieces[i]);
  }
  if (answer.missing().empty()) {
    MemoryBudget::Charge charge(budget_, bytes);
    const Module module = decode_module(pieces);
    for (const auto& [name, graph] : module.functions) require_public(graph);
    store_.put({item.order.id(), 0},
               std::make_shared<StoredModel>(module, std::move(placement), std::move(charge)));
  }
  counter_->answer(item.order.id(), std::move(answer));
}

void Clerk::call_signature(Item& item) {
  const schema::Order::Signature& signature = item.order.signature();
  Call call = call_for(item);
  call.function = model(signature.model()).loaded.function(signature.name());
  call.inputs = std::move(item.tensors);
  JobQueue* queue = item.order.has_lane() ? &queue_of(lane_of(item.order)) : nullptr;
  call.reply = std::make_shared<Reply>(
      [counter = counter_, recorder = call.recorder, id = item.order.id()](Outcome outcome) {
        if (!outcome.status.ok()) return counter->conclude(id, outcome.status);
        counter->answer(id, answer_with(recorder.get()), std::move(outcome.answer.tensors));
      });
  if (queue == nullptr) return session_->start(std::move(call));
  JobPtr job = call_job(std::move(call));
  if (const Status status = attempt([&] { queue->push(job); }); !status.ok()) job->end({status});
}

void Clerk::read_variables(const Item& item) {
  schema::Answer answer;
  std::vector<Tensor> values;
  for (auto& [name, value] : model(item.order.read_variables().model()).loaded.values()) {
    answer.add_variables(name);
    values.push_back(std::move(value));
  }
  counter_->answer(item.order.id(), std::move(answer), std::move(values));
}

void Clerk::find_variable(const Item& item) {
  const StoredModel& stored = model(item.order.find_variable().model());
  answer_with_slot(item, Slot::of_variable(stored.loaded.cell(item.order.find_variable().name()),
                                           stored.placement.target.get()));
}

const StoredModel& Clerk::model(std::uint64_t id) const {
  return *store_.get<StoredModel>({id, 0}, "model");
}

}  // namespace troupe
