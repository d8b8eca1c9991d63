// The orders that make, use and read tensors, variables and functions.

#include "messages/wire_codec.hpp"
#include "runtime/eager/eager_job.hpp"
#include "runtime/serving/clerk.hpp"

namespace troupe {
namespace {

constexpr int max_outputs = 1 << 16;
// A graph in memory takes several times its bytes on the wire.
constexpr std::size_t graph_growth = 4;

Store::Id id_of(const schema::ObjectId& object) {
  return {object.id(), object.index()};
}

const Tensor& only_tensor(const std::vector<Tensor>& tensors) {
  require(tensors.size() == 1, "the order takes one tensor, not {}", tensors.size());
  return tensors[0];
}

void describe(const Slot& slot, const Devices& devices, schema::Answer::Output& output) {
  if (const TensorType type = slot.type(); type.dtype != DType::invalid) {
    encode_type(type, *output.mutable_type());
  }
  const auto found = std::ranges::find(devices, slot.device, &DevicePtr::get);
  if (found != devices.end()) output.set_device(found - devices.begin());
  output.set_is_variable(slot.is_variable());
}

/// Gives `request` the op of `node`, which must outlive it.
void set_op(const GraphNode& node, Request& request) {
  require_public(node.op);
  request.op = find_op(node.op);
  if (request.op == nullptr || node.op == parameter_op || node.op == "VarHandleOp") {
    fail(Code::not_found, "there is no op '{}'", node.op);
  }
  request.attributes = &node.attributes;
  if (request.op->family == Family::control) return require_public(Graph{.nodes = {node}});
  const int outputs = request.op->count_outputs(node.attributes, request.inputs.size());
  require(request.outputs == outputs, "{} has {} outputs, not {}", node.op, outputs,
          request.outputs);
}

void set_function(const Definition& function, Request& request) {
  request.function = &function;
  require(std::ssize(request.inputs) == function.graph.parameters &&
              request.outputs == std::ssize(function.graph.results),
          "function '{}' does not have {} inputs and {} outputs", function.name,
          request.inputs.size(), request.outputs);
}

}  // namespace

Slots Clerk::inputs_of(Item& item) {
  Slots inputs;
  auto next = item.tensors.begin();
  for (const schema::Order::Run::Input& input : item.order.run().inputs()) {
    if (input.has_kept()) {
      const SlotPtr& slot = inputs.emplace_back(store_.get<Slot>(id_of(input.kept()), "tensor"));
      require(slot->ready() || (item.order.has_lane() && slot->queue == lane_of(item.order).queue),
              "input {} is not ready", inputs.size() - 1);
      continue;
    }
    require(next != item.tensors.end(), "input {} did not come", inputs.size());
    require(!input.is_literal() || next->shape().rank() == 0, "a literal must be a scalar");
    Slot& slot = *inputs.emplace_back(std::make_shared<Slot>());
    slot.kind = input.is_literal() ? Slot::Kind::literal : Slot::Kind::tensor;
    slot.value = std::move(*next++);
  }
  return inputs;
}

void Clerk::run(Item& item) {
  const schema::Order::Run& run = item.order.run();
  const CallId id = item.order.id();
  require(run.outputs() >= 0 && run.outputs() <= max_outputs, "an op cannot have {} outputs",
          run.outputs());
  require(run.placement() >= 0 && run.placement() <= 3, "{} is not a policy", run.placement());
  const Slots inputs = inputs_of(item);
  Request request{.inputs = span_of(inputs),
                  .outputs = run.outputs(),
                  .device = run.device(),
                  .policy = static_cast<PlacementPolicy>(run.placement()),
                  .collects_metadata = item.order.collects_metadata(),
                  .is_rehearsal = run.is_rehearsal()};
  const GraphNode node = run.has_op() ? decode_node(run.op()) : GraphNode();
  DefinitionPtr function;
  if (run.has_op()) {
    set_op(node, request);
  } else {
    function = store_.get<StoredFunction>({run.function(), 0}, "function")->definition;
    set_function(*function, request);
  }

  Call call = call_for(item);
  if (run.joint() != 0) call.joint = switchboard_->hold(run.joint());
  if (run.awaits_commit()) {
    call.agree = [counter = counter_, id](Task commit) { counter->prepare(id, std::move(commit)); };
  }
  Slots outputs;
  for (int i = 0; i < run.outputs(); ++i) {
    store_.put({id, i}, outputs.emplace_back(std::make_shared<Slot>()));
    outputs.back()->is_ready.store(false, std::memory_order_relaxed);
  }
  auto answer = [counter = counter_, dispatcher = dispatcher_, collector = call.collector, outputs,
                 id](const Status& status) {
    if (!status.ok()) return counter->conclude(id, status);
    schema::Answer done = answer_with(collector.get());
    for (const SlotPtr& output : outputs) {
      describe(*output, dispatcher->placement().devices, *done.add_outputs());
    }
    counter->answer(id, std::move(done));
  };

  Lane* lane = item.order.has_lane() ? &lane_of(item.order) : nullptr;
  const bool is_next = lane != nullptr && (!lane->queue || lane->queue->is_idle());
  if (is_next && ran_ahead_of_queue(*dispatcher_, request, span_of(outputs))) return answer({});
  JobPtr job = std::make_unique<EagerJob>(dispatcher_, request, function, std::move(call), outputs,
                                          std::move(answer));
  if (lane == nullptr) return run_at_once(*session_, std::move(job));
  JobQueue& queue = queue_of(*lane);
  for (const SlotPtr& output : outputs) output->queue = lane->queue;
  queue.push(job);
}

void Clerk::define(const Item& item) {
  const Tensor& bytes = only_tensor(item.tensors);
  MemoryBudget::Charge charge(budget_, footprint(bytes) * graph_growth);
  Graph graph = decode_function(bytes);
  require_public(graph);
  auto definition = std::make_shared<const Definition>(
      item.order.define().name(), std::move(graph), std::vector<SlotPtr>(), dispatcher_->cache());
  store_.put({item.order.id(), 0}, std::make_shared<StoredFunction>(
                                       StoredFunction{std::move(definition), std::move(charge)}));
  counter_->answer(item.order.id(), {});
}

void Clerk::keep(const Item& item) {
  const schema::Order::Keep& keep = item.order.keep();
  const Tensor& value = only_tensor(item.tensors);
  if (keep.is_placed()) {
    return answer_with_slot(item, dispatcher_->place(value, keep.device(), keep.is_variable()));
  }
  const auto slot = std::make_shared<Slot>();
  slot->value = value;
  answer_with_slot(item, slot);
}

void Clerk::answer_with_slot(const Item& item, const SlotPtr& slot) {
  schema::Answer answer;
  describe(*slot, dispatcher_->placement().devices, *answer.add_outputs());
  store_.put({item.order.id(), 0}, slot);
  counter_->answer(item.order.id(), std::move(answer));
}

void Clerk::fetch(const Item& item) {
  const Slot& slot = *store_.get<Slot>(id_of(item.order.fetch()), "tensor");
  require(slot.ready(), "the tensor is not ready");
  slot.require_value();
  require(slot.value.dtype() != DType::invalid, "it is not a tensor");
  counter_->answer(item.order.id(), {}, {to_host(slot.value)});
}

}  // namespace troupe
