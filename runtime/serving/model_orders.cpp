// The orders that load and call models.

#include "messages/wire_codec.hpp"
#include "runtime/serving/clerk.hpp"

namespace troupe {

namespace {

/// The pieces of a model, from the cache or from `sent`. One that is in neither has no dtype.
std::vector<Tensor> assemble(const schema::Order::Load& load, std::vector<Tensor> sent,
                             WeightCache& cache) {
  require(load.pieces_size() == std::ssize(sent), "{} pieces are announced, but {} came",
          load.pieces_size(), sent.size());
  std::vector<Tensor> pieces;
  // Looked up first, because adding the others may push them out.
  for (const std::string& digest : load.digests()) {
    pieces.push_back(cache.find(digest).value_or(Tensor()));
  }
  for (int i = 0; i < load.pieces_size(); ++i) {
    const std::size_t piece = load.pieces(i);
    require(piece < pieces.size(), "the model has no piece {}", piece);
    pieces[piece] = cache.add(load.digests(piece), std::exchange(sent[i], {}));
  }
  return pieces;
}

}  // namespace

void Clerk::load(Item& item) {
  const schema::Order::Load& load = item.order.load();
  Placement placement = session_->services().placement(DeviceName::parse(load.device()));
  const bool is_cached = !load.digests().empty();
  const std::vector<Tensor> pieces =
      is_cached ? assemble(load, std::move(item.tensors), *weights_) : std::move(item.tensors);
  schema::Answer answer;
  std::size_t uncharged_bytes = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].dtype() == DType::invalid) answer.add_missing(i);
    // Values that stay as they came on the link are charged already.
    if (is_cached || i == 0) uncharged_bytes += footprint(pieces[i]);
  }
  if (answer.missing().empty()) {
    MemoryBudget::Charge charge(budget_, uncharged_bytes);
    const Module module = decode_module(pieces);
    for (const auto& [name, graph] : module.functions) require_public(graph);
    auto stored = std::make_shared<StoredModel>(module, std::move(placement), std::move(charge));
    if (load.is_training_state()) stored->admitted = session_->services().admission->admit();
    store_.put({item.order.id(), 0}, std::move(stored));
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
      [counter = counter_, collector = call.collector, id = item.order.id()](Outcome outcome) {
        if (!outcome.status.ok()) return counter->conclude(id, outcome.status);
        counter->answer(id, answer_with(collector.get()), std::move(outcome.answer.tensors));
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
  answer_with_slot(item,
                   Slot::of_variable(stored.loaded.variable(item.order.find_variable().name()),
                                     stored.placement.target.get()));
}

const StoredModel& Clerk::model(std::uint64_t id) const {
  return *store_.get<StoredModel>({id, 0}, "model");
}

}  // namespace troupe
