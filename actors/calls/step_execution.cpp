#include "actors/calls/step_execution.hpp"

#include <fmt/core.h>

#include <utility>

#include "devices/plan/execute/metadata_collector.hpp"

namespace troupe {
namespace {

constexpr std::chrono::milliseconds max_spin{5};

/// Visits the arguments that an execution reads, until it has started.
void for_each_argument(PlanExecution& execution, FunctionRef<void(Tensor&)> visit) {
  const std::span arguments = execution.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (execution.plan().parameters[i] >= 0) visit(arguments[i]);
  }
}

/// The stream of another GPU that has one of the execution's arguments, if there is one.
DeviceStream* foreign_stream(PlanExecution& execution) {
  DeviceStream* found = nullptr;
  for_each_argument(execution, [&](const Tensor& argument) {
    DeviceStream* stream = stream_of(argument);
    if (stream != nullptr && stream != execution.plan().device->stream()) found = stream;
  });
  return found;
}

/// Results are awaited even if they stay on their device, so that a failed call changes nothing.
DeviceStream* stream_to_await(const PlanExecution& execution, const PlanExecution::Yield& yield) {
  if (std::holds_alternative<PlanExecution::Finished>(yield))
    return execution.plan().device->stream();
  const auto* transfer = std::get_if<PlanExecution::Transfer>(&yield);
  return transfer != nullptr && transfer->value ? stream_of(*transfer->value) : nullptr;
}

}  // namespace

StepExecution::StepExecution(LocalCall& call)
    : started_(call.context.collector ? TimePoint::clock::now() : TimePoint()),
      function_(call.function),
      inputs_(std::move(call.inputs)),
      fetches_outputs_(call.fetches_outputs),
      state_{.collector = call.context.collector,
             .supplied_container = std::move(call.context.container)},
      budget_(call.context.budget) {}

bool StepExecution::try_bind() {
  std::optional<BoundCall> call = function_->try_bind(inputs_);
  if (call) start(std::move(*call));
  return call.has_value();
}

void StepExecution::bind() {
  const MemoryBudget::Scope charged(budget_);
  start(function_->bind(inputs_, state_.collector != nullptr));
}

void StepExecution::start(BoundCall call) {
  program_ = std::move(call.program);
  results_.resize(program_->results.size());
  if (state_.collector) state_.collector->add_graphs_of(*program_);
  const auto& parts = program_->parts;
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    partitions_.push_back({PlanExecution(parts[i].plan, call.arguments)});
  }
  partitions_.push_back({PlanExecution(parts.back().plan, std::move(call.arguments))});
}

void StepExecution::advance(int partition, bool is_single_threaded) {
  const MemoryBudget::Scope charged(budget_);
  Partition& current = partitions_[partition];
  current.last_yield = PlanExecution::Paused{};
  current.stream = foreign_stream(current.execution);
  if (current.stream == nullptr) {
    current.last_yield = current.execution.advance(state_, is_single_threaded);
    current.stream = stream_to_await(current.execution, current.last_yield);
  }
  if (current.stream == nullptr) return collect_results(partition);
  current.pending_event = current.stream->record_event();
}

void StepExecution::sync_device(int partition, bool may_spin) {
  Partition& current = partitions_[partition];
  if (!current.pending_event) return;
  const auto is_over = [&] { return state_.cancelled || current.pending_event->is_complete(); };
  const TimePoint limit = may_spin ? TimePoint::clock::now() + max_spin : TimePoint::min();
  if (!poll_until(limit, is_over) || state_.cancelled) return;
  current.pending_event.reset();
  const MemoryBudget::Scope charged(budget_);
  const auto fetch = [&](Tensor& tensor) {
    if (stream_of(tensor) == current.stream) tensor = current.stream->fetch(tensor);
  };
  if (auto* transfer = std::get_if<PlanExecution::Transfer>(&current.last_yield)) {
    fetch(transfer->value.value());
  } else if (auto* finished = std::get_if<PlanExecution::Finished>(&current.last_yield)) {
    // Variables stay on the device that wrote them.
    for (std::size_t i = 0; fetches_outputs_ && i < finished->results.size(); ++i) {
      if (function_->is_output(program_->parts[partition].results[i])) fetch(finished->results[i]);
    }
  } else {
    for_each_argument(current.execution, fetch);
  }
  collect_results(partition);
}

void StepExecution::collect_results(int partition) {
  auto* finished = std::get_if<PlanExecution::Finished>(&last_yield(partition));
  if (finished == nullptr) return;
  for (std::size_t i = 0; i < finished->results.size(); ++i) {
    results_[program_->parts[partition].results[i]] = std::move(finished->results[i]);
  }
  if (++finished_partitions_ == partitions()) function_->prepare_commit(results_);
}

void StepExecution::record(int partition, const PlanExecution::Transfer& transfer,
                           Activity::Kind kind, TimePoint start) const {
  if (!state_.collector) return;
  const auto device_of = [&](int index) { return program_->parts[index].plan->device; };
  std::string key = transfer.key;
  // Replicas in other processes have the same keys.
  if (transfer.scope == RendezvousScope::local) {
    key += fmt::format(";{}", device_of(0)->incarnation());
  }
  state_.collector->add(
      Activity{kind, transfer_attributes(transfer.key).get<std::string>("tensor_name"),
               device_of(partition)->full_name(), std::move(key),
               transfer.value.value().byte_size(), start, TimePoint::clock::now() - start});
}

StepResult StepExecution::commit() {
  // Other parts of the call may have committed, so a copy that is needed now must not be refused.
  const MemoryBudget::Ptr no_budget;
  const MemoryBudget::Scope uncharged(no_budget);
  if (state_.collector) {
    state_.collector->add(Activity{.name = function_->name(),
                                   .device = program_->parts[0].plan->device->full_name(),
                                   .start = started_,
                                   .duration = TimePoint::clock::now() - started_});
  }
  // A thread that has worked for the call may hold this object a moment longer than the call lasts.
  inputs_.clear();
  partitions_.clear();
  state_.own_container.clear();
  state_.supplied_container.reset();
  return {std::exchange(function_, {})->commit(std::move(results_)), std::move(program_)};
}

}  // namespace troupe
