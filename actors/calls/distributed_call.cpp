#include "actors/calls/distributed_call.hpp"

#include <numeric>

#include "actors/support/actor.hpp"
#include "devices/plan/partition/partitioner.hpp"

namespace troupe {
namespace {

std::vector<int> first_positions(std::ptrdiff_t count) {
  std::vector<int> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

template <class T>
void add_once(std::vector<T>& items, T item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

}  // namespace

void DistributedCall::start(const SessionHandle& session, const EagerOperation& operation,
                            const HandleDataList& outputs, CallContext context) {
  auto call = std::make_shared<DistributedCall>(session, operation, outputs, std::move(context));
  const DistributedStepActor step =
      add_child(session.actor, spawn_distributed_step(session.env, session.context_actor, call));
  prepare_next_phase(std::move(call), step);
}

void DistributedCall::prepare_next_phase(std::shared_ptr<DistributedCall> call,
                                         const DistributedStepActor& step) {
  const bool is_first = call->first_phase_ != nullptr;
  auto phase = is_first ? std::move(call->first_phase_) : std::make_shared<CallPhase>();
  if (call->uses_application_rendezvous_) phase->rendezvous = call->context_.rendezvous;
  phase->is_last = !is_first || call->copies_.empty();
  Status status = catch_status([&] {
    if (phase->is_last) return call->prepare_parts(step, *phase);
    call->prepare_copies(step, *phase);
  });
  const CallId id = std::exchange(call, {})->context_.id;
  if (!status.ok()) return send_inline(step, Cancel{id, std::move(status)});
  send_inline(step, PartsPrepared{std::move(phase)});
}

DistributedCall::DistributedCall(const SessionHandle& session, const EagerOperation& operation,
                                 HandleDataList outputs, CallContext context)
    : session_(session.shared_from_this()),
      operation_(operation),
      outputs_(std::move(outputs)),
      context_(std::move(context)) {
  if (!context_.runner) context_.runner = session.env->compute;
  for (const HandleDataPtr& input : operation.inputs) {
    input->require_usable();
    if (input->remote) throw_if_failed(input->remote->task->loss());
  }
  require(!operation.kernel, "function '{}' was instantiated for other dtypes, shapes or devices",
          operation.name());
  target_task_ = operation.target_task();
  if (operation.op != nullptr) {
    session.dispatcher.enforce_placement_policy(operation, target_task_);
    add_part({target_task_, nullptr, first_positions(std::ssize(operation.inputs)),
              first_positions(operation.outputs)},
             {});
  } else {
    const auto split = TaskPartitions::of(operation, target_task_, session.dispatcher.cache());
    const HandleDataList hints = split->type_hints(operation, *session.env->devices.front());
    for (const auto& partition : split->partitions) add_part(partition, span_of(hints));
    for (const auto& [from, to] : split->transfers) {
      add_cross_task_transfer(find_task(from), find_task(to));
    }
  }
  for (const auto& [from, to] : operation.named_tasks().transfers) {
    add_application_transfer(find_task(from), find_task(to));
  }
}

RemoteTaskPtr DistributedCall::find_task(const std::string& name) const {
  return session_->cluster->task_of(DeviceName::parse(name));
}

void DistributedCall::add_part(const TaskPartitions::Partition& partition,
                               std::span<const HandleDataPtr> hints) {
  Part& part = parts_.emplace_back(Part{find_task(partition.task), partition.function});
  const std::span inputs = operation_->inputs;
  for (const std::size_t input : partition.inputs) {
    part.inputs.push_back(input < inputs.size() ? input_for(inputs[input], part.task)
                                                : hints[input - inputs.size()]);
  }
  part.positions = partition.outputs;
  part.outputs = make_handles(static_cast<int>(partition.outputs.size()));
}

HandleDataPtr DistributedCall::input_for(const HandleDataPtr& input, const RemoteTaskPtr& task) {
  if (!input->remote || input->remote->task == task) return input;
  for (const auto& [source, destination, copy] : copies_) {
    if (source == input && destination == task) return copy;
  }
  has_moved_inputs_ = true;
  auto copy = std::make_shared<HandleData>();
  const bool is_mirrored = task && context_.mirroring == MirroringPolicy::all;
  if (const RemoteRefPtr mirror = is_mirrored ? input->mirrors().find(task) : nullptr) {
    copy->kind = HandleData::Kind::remote;
    copy->remote = std::static_pointer_cast<RemoteTensor>(mirror);
    return copy;
  }
  if (task) add_cross_task_transfer(input->remote->task, task);
  copies_.push_back({input, task, copy});
  return copy;
}

void DistributedCall::add_cross_task_transfer(const RemoteTaskPtr& from, const RemoteTaskPtr& to) {
  if (!context_.cross_task_rendezvous) context_.cross_task_rendezvous = open_rendezvous(*session_);
  depend_on_link(from, to, *context_.cross_task_rendezvous);
}

void DistributedCall::add_application_transfer(const RemoteTaskPtr& from, const RemoteTaskPtr& to) {
  require(context_.rendezvous != nullptr, "a transfer between tasks needs CallOptions::rendezvous");
  require(context_.rendezvous->session == session_->actor,
          "the rendezvous belongs to another context");
  uses_application_rendezvous_ = true;
  depend_on_link(from, to, *context_.rendezvous);
}

void DistributedCall::depend_on_link(const RemoteTaskPtr& from, const RemoteTaskPtr& to,
                                     const SharedRendezvous& rendezvous) {
  for (const RemoteTaskPtr& task : {from, to}) {
    if (!task) continue;
    add_once(first_phase_->dependencies, caf::actor_cast<caf::actor>(task->connection().executor));
    share_rendezvous(task, rendezvous);
  }
  if (!from || !to || from == to) return;
  add_once(first_phase_->links,
           from->task() < to->task() ? TaskPair(from, to) : TaskPair(to, from));
}

CallContext DistributedCall::child_context(const DistributedStepActor& step,
                                           CallPhase& phase) const {
  CallContext child = context_;
  child.id = next_id();
  child.stop = {};
  child.done = Promise<>::make();
  child.parent = caf::actor_cast<caf::actor>(step);
  if (phase.needs_commit) child.coordinator = step;
  phase.parts[child.id] = child.done.future();
  return child;
}

void DistributedCall::prepare_copies(const DistributedStepActor& step, CallPhase& phase) const {
  const auto transfer_context = [&] {
    CallContext child = child_context(step, phase);
    child.container = nullptr;
    child.rendezvous = nullptr;
    child.collector = nullptr;
    return child;
  };
  for (int index = 0; const auto& [source, destination, copy] : copies_) {
    const RemoteTaskPtr& origin = source->remote->task;
    if (!destination) {
      context_.runner->expect_response_on(origin->link());
      phase.requests.push_back(get_tensor_request(source->remote, copy, transfer_context()));
      continue;
    }
    const Attributes key =
        cross_task_transfer(origin->task(), destination->task(), fmt::format("input_{}", index++));
    phase.requests.push_back(run_request(
        origin, {.op = &definition_of("_Send"), .attributes = &key, .inputs = {&source, 1}}, {},
        transfer_context()));
    phase.requests.push_back(
        run_request(destination, {.op = &definition_of("_Recv"), .attributes = &key, .outputs = 1},
                    {copy}, transfer_context()));
  }
}

void DistributedCall::prepare_parts(const DistributedStepActor& step, CallPhase& phase) const {
  for (const auto& [source, destination, copy] : copies_) {
    if (!destination || context_.mirroring != MirroringPolicy::all) continue;
    source->mirrors().find_or_make(destination,
                                   [&made = *copy] { return RemoteRefPtr(made.remote); });
  }
  phase.needs_commit =
      parts_.size() > 1 && operation_->has_side_effects() && !operation_->is_dry_run;
  for (const Part& part : parts_) {
    // The type and the index that the call asks for apply on its own task only.
    const bool is_target = (part.task ? part.task->task() : local_task) == target_task_;
    const std::string device = is_target ? without_task(operation_->device) : "";
    EagerOperation operation = *operation_;
    operation.function = part.function.get();
    operation.inputs = span_of(part.inputs);
    operation.outputs = static_cast<int>(part.outputs.size());
    operation.device = device;
    operation.may_write_inline = false;
    // An input that has moved has passed the policy, and is on whichever device received it.
    if (has_moved_inputs_) operation.policy = PlacementPolicy::silent;
    if (part.task) {
      if (parts_.size() == 1) context_.runner->expect_response_on(part.task->link());
      phase.requests.push_back(
          run_request(part.task, operation, part.outputs, child_context(step, phase)));
      continue;
    }
    const PreparedOperation prepared(session_->dispatcher, operation);
    if (prepared.try_run_inline(span_of(part.outputs))) continue;
    phase.local_call = prepared.to_call(part.outputs, child_context(step, phase));
  }
}

void DistributedCall::fill_outputs() const {
  for (const Part& part : parts_) {
    for (std::size_t i = 0; i < part.outputs.size(); ++i) {
      outputs_[part.positions[i]]->copy_contents(*part.outputs[i]);
    }
  }
}

}  // namespace troupe
