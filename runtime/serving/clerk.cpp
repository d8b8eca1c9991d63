#include "runtime/serving/clerk.hpp"

#include "devices/ops/array/literal.hpp"
#include "devices/ops/random/random.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/metadata_codec.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_lanes = 1024;
constexpr int max_outputs_failed = 1 << 16;

/// Takes the place of an order that was refused, so that its lane knows of the failure.
class FailedJob final : public Job {
 public:
  FailedJob(Status failure, Deadline due)
      : Job(Kind::pure, due, {}), failure_(std::move(failure)) {}
  std::optional<Call> begin() override { throw Error(failure_); }
  void end(Outcome /*outcome*/) override {}

 private:
  Status failure_;
};

ContextOptions options_for(const Workplace& workplace) {
  const auto warn = [log = workplace.session->services().log, task = workplace.terms.task](
                        const std::string& message) { log("warning", task, message); };
  return {.soft_placement = workplace.terms.soft_placement, .warn = warn};
}

Deadline deadline_of(const schema::Order& order, Deadline arrival) {
  return arrival + std::clamp(std::chrono::nanoseconds(order.timeout_ns()), {}, max_timeout);
}

}  // namespace

Clerk::Clerk(const Workplace& workplace, const Premises& premises, std::shared_ptr<Counter> counter)
    : session_(workplace.session),
      counter_(std::move(counter)),
      weights_(premises.weights),
      budget_(std::make_shared<MemoryBudget>(premises.session_memory)),
      dispatcher_(
          std::make_shared<Dispatcher>(session_->services().placement({}), options_for(workplace))),
      switchboard_(std::make_shared<Switchboard>(session_, workplace.terms.task)),
      meetings_(*session_->services().transport, switchboard_, counter_, budget_) {}

void Clerk::take(Packet packet, Deadline arrival) {
  const MemoryBudget::Scope charged(budget_);
  for (const Tensor& tensor : packet.tensors) bytes_received_ += tensor.byte_size();
  Unloader<schema::Orders> unloader(std::move(packet), "a client's orders");
  counter_->begin_packet();
  for (const schema::Order& order : unloader.note.orders()) {
    for (const schema::ObjectId& object : order.releases()) {
      if (object.index() == Kept::channel_index) switchboard_->release(object.id());
      store_.erase({object.id(), object.index()});
    }
    if (order.has_commit()) counter_->commit(order.commit().order());
    if (order.id() == 0) continue;
    Item item{.order = order, .deadline = deadline_of(order, arrival)};
    Status status = attempt([&] { item.tensors = unloader.take(order.tensors()); });
    const Status admitted =
        attempt([&] { item.stop = counter_->admit(order.id(), drain_policy_of(order)); });
    if (status.ok()) status = admitted;
    if (status.ok()) status = attempt([&] { carry_out(item); });
    if (!status.ok()) fail_order(item, status);
  }
  counter_->end_packet();
}

Counter::DrainPolicy Clerk::drain_policy_of(const schema::Order& order) const {
  if (order.has_meet()) return Counter::DrainPolicy::untracked;
  // A job queues its steps in a lane. Its other orders only read the state.
  const bool may_read = order.has_read_variables() || (order.has_signature() && !order.has_lane());
  if (!may_read) return Counter::DrainPolicy::reject;
  const auto* stored = store_.find<StoredModel>(
      {order.has_signature() ? order.signature().model() : order.read_variables().model(), 0});
  return stored != nullptr && (*stored)->admitted ? Counter::DrainPolicy::accept
                                                  : Counter::DrainPolicy::reject;
}

void Clerk::carry_out(Item& item) {
  using Order = schema::Order;
  switch (item.order.what_case()) {
    case Order::kRun: return run(item);
    case Order::kDefine: return define(item);
    case Order::kKeep: return keep(item);
    case Order::kFetch: return fetch(item);
    case Order::kLoad: return load(item);
    case Order::kSignature: return call_signature(item);
    case Order::kReadVariables: return read_variables(item);
    case Order::kFindVariable: return find_variable(item);
    case Order::kMeet: return meetings_.open(item.order.id(), item.order.meet());
    case Order::kSync: return sync(item);
    case Order::kUsage: return report_usage(item);
    default: fail(Code::invalid_argument, "order {} asks for nothing", item.order.id());
  }
}

void Clerk::fail_order(const Item& item, const Status& failure) {
  const schema::Order& order = item.order;
  const int made = order.has_run() ? std::min(order.run().outputs(), max_outputs_failed)
                                   : static_cast<int>(order.has_define() || order.has_keep());
  for (int i = 0; i < made; ++i) store_.put_failure({order.id(), i}, failure);
  if (order.has_lane() && !order.has_sync()) {
    JobPtr job = std::make_unique<FailedJob>(failure, item.deadline);
    attempt([&] { queue_of(lane_of(order)).push(job); });
  }
  counter_->conclude(order.id(), failure);
}

Call Clerk::call_for(const Item& item) {
  const schema::Order& order = item.order;
  Call call{
      .id = session_->next_id(), .deadline = item.deadline, .stop = item.stop, .budget = budget_};
  if (order.container() != 0) {
    call.container = store_.get_or_make<StepContainer>(order.container(), "step container");
  }
  if (order.rendezvous() != 0) call.rendezvous = switchboard_->hold(order.rendezvous());
  if (order.collects_metadata()) call.collector = std::make_shared<MetadataCollector>();
  return call;
}

Lane& Clerk::lane_of(const schema::Order& order) {
  return *store_.get_or_make<Lane>(order.lane(), "lane");
}

JobQueue& Clerk::queue_of(Lane& lane) {
  if (!lane.queue) {
    std::erase_if(queues_, [](const auto& each) {
      const JobQueuePtr queue = each.lock();
      return !queue || (queue->is_released() && queue->is_idle());
    });
    if (queues_.size() >= max_lanes) {
      fail(Code::resource_exhausted, "the session has {} busy executors already", max_lanes);
    }
    queues_.push_back(lane.queue = session_->open_queue());
  }
  return *lane.queue;
}

void Clerk::sync(const Item& item) {
  JobQueue& queue = queue_of(lane_of(item.order));
  const auto answer = [counter = counter_, id = item.order.id()](const Outcome& outcome) {
    counter->conclude(id, outcome.status);
  };
  JobPtr barrier =
      barrier_job(Job::Kind::report, item.deadline, item.stop, std::make_shared<Reply>(answer));
  queue.push(barrier);
}

void Clerk::report_usage(const Item& item) {
  schema::Answer answer;
  schema::Answer::Usage& usage = *answer.mutable_usage();
  usage.set_tensors(store_.count<Slot>());
  usage.set_functions(store_.count<StoredFunction>());
  usage.set_models(store_.count<StoredModel>());
  usage.set_bytes_held(budget_->used());
  usage.set_bytes_received(bytes_received_);
  usage.set_bytes_sent(counter_->bytes_sent());
  counter_->answer(item.order.id(), std::move(answer));
}

void require_public(std::string_view op) {
  if (!op.starts_with('_') || op == parameter_op || op == literal_op || op == table_text_op) return;
  if (op == keyed_multinomial_op || op == "_Send" || op == "_Recv") return;
  fail(Code::not_found, "there is no op '{}'", op);
}

void require_public(const Graph& graph) {
  for_each_node(graph, [](const GraphNode& node) { require_public(node.op); });
}

schema::Answer answer_with(const MetadataCollector* collector) {
  schema::Answer answer;
  if (collector != nullptr) {
    encode_metadata(collector->metadata(), collector->made_at(), *answer.mutable_metadata());
  }
  return answer;
}

}  // namespace troupe
