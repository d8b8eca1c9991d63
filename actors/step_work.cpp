#include "actors/step_work.hpp"

#include <fmt/core.h>

#include <utility>

#include "devices/plan/execute/metadata_collector.hpp"

namespace troupe {
namespace {

constexpr std::chrono::milliseconds patience{5};

/// Those that the run reads, and has yet to take in.
void for_each_argument(PlanExecution& run, FunctionRef<void(Tensor&)> visit) {
  const std::span arguments = run.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (run.plan().parameters[i] >= 0) visit(arguments[i]);
  }
}

/// An accelerator, other than the run's own, that has one of its arguments.
DeviceStream* foreign_queue(PlanExecution& run) {
  DeviceStream* found = nullptr;
  for_each_argument(run, [&](const Tensor& argument) {
    DeviceStream* queue = stream_of(argument);
    if (queue != nullptr && queue != run.plan().device->stream()) found = queue;
  });
  return found;
}

/// Results wait even if they stay on their device, so that a call that fails has changed nothing.
DeviceStream* queue_to_await(const PlanExecution& run, const PlanExecution::Yield& stop) {
  if (std::holds_alternative<PlanExecution::Finished>(stop)) return run.plan().device->stream();
  const auto* transfer = std::get_if<PlanExecution::Transfer>(&stop);
  return transfer != nullptr && transfer->value ? stream_of(*transfer->value) : nullptr;
}

}  // namespace

StepWork::StepWork(Call& call)
    : started_(call.collector ? Deadline::clock::now() : Deadline()),
      function_(call.function),
      inputs_(std::move(call.inputs)),
      leaves_outputs_on_devices_(call.leaves_outputs_on_devices),
      state_{.collector = call.collector, .supplied_container = std::move(call.container)},
      budget_(call.budget),
      supplied_router_(call.rendezvous ? call.rendezvous->router : nullptr),
      joint_router_(call.joint ? call.joint->router : nullptr) {}

bool StepWork::try_bind() {
  std::optional<BoundCall> invocation = function_->try_bind(inputs_);
  if (!invocation) return false;
  start(std::move(*invocation));
  return true;
}

void StepWork::bind() {
  const MemoryBudget::Scope charged(budget_);
  start(function_->bind(inputs_, state_.collector != nullptr));
}

void StepWork::start(BoundCall invocation) {
  program_ = std::move(invocation.program);
  results_.resize(program_->results.size());
  if (state_.collector) state_.collector->add_graphs_of(*program_);
  const auto& parts = program_->parts;
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    parts_.push_back({PlanExecution(parts[i].plan, invocation.arguments)});
  }
  parts_.push_back({PlanExecution(parts.back().plan, std::move(invocation.arguments))});
}

bool StepWork::leaves_process(const PlanExecution::Transfer& transfer) const {
  if (transfer.scope == RendezvousScope::local) return false;
  const auto& router =
      transfer.scope == RendezvousScope::cross_task ? joint_router_ : supplied_router_;
  return router && (*router)(transfer.key, transfer.value);
}

void StepWork::advance(int part, bool is_single_threaded) {
  const MemoryBudget::Scope charged(budget_);
  Part& current = parts_[part];
  current.stop = PlanExecution::Paused{};
  current.queue = foreign_queue(current.run);
  while (current.queue == nullptr) {
    current.stop = current.run.advance(state_, is_single_threaded);
    current.queue = queue_to_await(current.run, current.stop);
    if (current.queue == nullptr && !hand_on(part)) return;
  }
  current.awaited = current.queue->record_event();
}

void StepWork::settle(int part, bool is_on_caller) {
  Part& current = parts_[part];
  if (!current.awaited) return;
  const auto is_over = [&] { return state_.cancelled || current.awaited->is_complete(); };
  const Deadline limit = is_on_caller ? Deadline::clock::now() + patience : Deadline::min();
  if (!poll_until(limit, is_over) || state_.cancelled) return;
  current.awaited.reset();

  const MemoryBudget::Scope charged(budget_);
  const auto fetch = [&](Tensor& tensor) {
    if (stream_of(tensor) == current.queue) tensor = current.queue->fetch(tensor);
  };
  if (auto* transfer = std::get_if<PlanExecution::Transfer>(&current.stop)) {
    fetch(transfer->value.value());
  } else if (auto* finished = std::get_if<PlanExecution::Finished>(&current.stop)) {
    for (std::size_t i = 0; i < finished->results.size(); ++i) {
      if (goes_to_host(program_->parts[part].results[i])) fetch(finished->results[i]);
    }
  } else {
    for_each_argument(current.run, fetch);
  }
  if (hand_on(part)) current.stop = PlanExecution::Paused{};
}

// Variables stay on the device that wrote them.
bool StepWork::goes_to_host(int result) const {
  return !leaves_outputs_on_devices_ && function_->is_output(result);
}

bool StepWork::hand_on(int part) {
  if (auto* finished = std::get_if<PlanExecution::Finished>(&stop(part))) {
    for (std::size_t i = 0; i < finished->results.size(); ++i) {
      results_[program_->parts[part].results[i]] = std::move(finished->results[i]);
    }
    if (++finished_parts_ == parts()) function_->prepare_commit(results_);
  }
  const auto* transfer = std::get_if<PlanExecution::Transfer>(&stop(part));
  if (transfer == nullptr) return false;
  const Deadline start = state_.collector ? Deadline::clock::now() : Deadline();
  const bool has_left = leaves_process(*transfer);
  if (transfer->value) record(part, *transfer, Activity::Kind::send, start);
  if (has_left) run(part).supply({});
  return has_left;
}

void StepWork::record(int part, const PlanExecution::Transfer& transfer, Activity::Kind kind,
                      Deadline start) const {
  if (!state_.collector) return;
  const auto device_of = [&](int index) { return program_->parts[index].plan->device; };
  std::string key = transfer.key;
  // Replicas in other processes have the same keys.
  if (transfer.scope == RendezvousScope::local)
    key += fmt::format(";{}", device_of(0)->incarnation());
  state_.collector->add(
      Activity{kind, transfer_attributes(transfer.key).get<std::string>("tensor_name"),
               device_of(part)->full_name(), std::move(key), transfer.value.value().byte_size(),
               start, Deadline::clock::now() - start});
}

Outcome StepWork::commit() {
  // Other parts of the call may have committed, so a copy that is needed now must not be refused.
  const MemoryBudget::Ptr nobody;
  const MemoryBudget::Scope uncharged(nobody);
  if (state_.collector) {
    state_.collector->add(Activity{.name = function_->name(),
                                   .device = program_->parts[0].plan->device->full_name(),
                                   .start = started_,
                                   .duration = Deadline::clock::now() - started_});
  }
  // A thread that has worked for the call may hold this object a moment longer than the call lasts.
  inputs_.clear();
  parts_.clear();
  state_.own_container.clear();
  state_.supplied_container.reset();
  return {.answer = {.tensors = std::exchange(function_, {})->commit(std::move(results_))},
          .program = std::move(program_)};
}

}  // namespace troupe
