#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "actors/shared_rendezvous.hpp"
#include "devices/core/device_stream.hpp"
#include "devices/plan/execute/bound_function.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "messages/call.hpp"
#include "troupe/run_metadata.hpp"

namespace troupe {

using Activity = RunMetadata::Activity;

/// The computing side of one call, shared between its step and the threads that work for it. They
/// hand each part back and forth by messages, so only `cancel` needs to be thread-safe.
class StepWork {
 public:
  /// Takes the call's inputs.
  explicit StepWork(Call& call);

  /// For a handler. False if the program has yet to be built, which `bind` does.
  bool try_bind();
  void bind();

  int parts() const { return static_cast<int>(parts_.size()); }
  PlanExecution& run(int part) { return parts_[part].run; }
  /// Runs `part` up to its next stop. It is not for a handler.
  void advance(int part, bool is_single_threaded);
  PlanExecution::Yield& stop(int part) { return parts_[part].stop; }

  /// Unless it is null, the part's stop does not count yet: an accelerator has to get there first.
  const DeviceEvent* awaited(int part) const { return parts_[part].awaited.get(); }
  /// If it has got there, brings what the stop needs to the host. A caller's own thread gives it a
  /// moment, because being woken would take longer than many calls do. It is not for a handler.
  void settle(int part, bool is_on_caller);

  /// Notes a transfer that has just ended, if the call is being recorded.
  void record(int part, const PlanExecution::Transfer& transfer, Activity::Kind kind,
              Deadline start) const;

  /// Stores the variables and returns the outputs, once every part has finished.
  Outcome commit();
  void cancel() { state_.cancelled = true; }

 private:
  struct Part {
    PlanExecution run;
    PlanExecution::Yield stop;
    std::unique_ptr<DeviceEvent> awaited;
    /// Whose event that is.
    DeviceStream* queue = nullptr;
  };

  void start(BoundCall invocation);
  bool goes_to_host(int result) const;
  /// Hands on a value that is sent or the results. True if the run can go on at once.
  bool hand_on(int part);
  /// Whether the transfer is done, because its value has left for another process.
  bool leaves_process(const PlanExecution::Transfer& transfer) const;

  /// Set if the call is being recorded.
  Deadline started_;
  std::shared_ptr<BoundFunction> function_;
  std::vector<Tensor> inputs_;
  std::shared_ptr<const Program> program_;
  std::vector<Part> parts_;
  std::vector<Tensor> results_;
  std::atomic<int> finished_parts_ = 0;
  bool leaves_outputs_on_devices_;
  StepState state_;
  MemoryBudget::Ptr budget_;
  /// Those of the call's rendezvous, which may be null.
  std::shared_ptr<const Router> supplied_router_;
  std::shared_ptr<const Router> joint_router_;
};

}  // namespace troupe
