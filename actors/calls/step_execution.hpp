#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "devices/core/device_stream.hpp"
#include "devices/plan/execute/bound_function.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "messages/protocols/step.hpp"
#include "troupe/run_metadata.hpp"

namespace troupe {

using Activity = RunMetadata::Activity;

/// The computing side of one call, shared between its step and the threads that work for it. They
/// hand each device's partition back and forth by messages, so only `cancel` has to be thread-safe.
class StepExecution {
 public:
  /// Takes the call's inputs and its container.
  explicit StepExecution(LocalCall& call);

  /// For a handler. Returns false if the program has yet to be compiled, which `bind` does.
  bool try_bind();
  void bind();

  int partitions() const { return static_cast<int>(partitions_.size()); }
  PlanExecution& execution(int partition) { return partitions_[partition].execution; }
  PlanExecution::Yield& last_yield(int partition) { return partitions_[partition].last_yield; }

  /// Runs a partition until it yields. It is not for a handler.
  void advance(int partition, bool is_single_threaded);
  /// Unless the event is null, the GPU has to reach it before the partition's yield may be acted
  /// on.
  const DeviceEvent* pending_event(int partition) const {
    return partitions_[partition].pending_event.get();
  }
  /// If the GPU has reached the pending event, copies what the yield needs to the host. With
  /// `may_spin` it gives the GPU a moment, because being woken takes longer than many calls do. It
  /// is not for a handler.
  void sync_device(int partition, bool may_spin);

  /// Records a transfer that has just ended, if metadata is being collected.
  void record(int partition, const PlanExecution::Transfer& transfer, Activity::Kind kind,
              TimePoint start) const;

  /// Stores the variables and returns the outputs, once every partition has finished.
  StepResult commit();
  void cancel() { state_.cancelled = true; }

 private:
  struct Partition {
    PlanExecution execution;
    PlanExecution::Yield last_yield;
    std::unique_ptr<DeviceEvent> pending_event;
    /// The stream of `pending_event`.
    DeviceStream* stream = nullptr;
  };

  void start(BoundCall call);
  void collect_results(int partition);

  /// Set if metadata is being collected.
  TimePoint started_;
  std::shared_ptr<BoundFunction> function_;
  std::vector<Tensor> inputs_;
  std::shared_ptr<const Program> program_;
  std::vector<Partition> partitions_;
  std::vector<Tensor> results_;
  std::atomic<int> finished_partitions_ = 0;
  bool fetches_outputs_;
  StepState state_;
  MemoryBudget::Ptr budget_;
};

}  // namespace troupe
