#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "devices/core/step_state.hpp"
#include "devices/ops/communication/collective.hpp"
#include "devices/ops/communication/transfer.hpp"
#include "devices/plan/compile/plan.hpp"
#include "devices/plan/execute/pledge.hpp"

namespace troupe {

class Workspace;

/// One execution of a plan. It never waits: where it needs someone else, `advance` returns and says
/// what for, and the thread is free. One thread at a time may use it.
class PlanExecution {
 public:
  /// It has worked for a while, and lets other runs have a turn.
  struct Paused {};
  /// It has a value to leave at a rendezvous, or else needs one from there.
  struct Transfer {
    std::string key;
    RendezvousScope scope;
    std::optional<Tensor> value;
  };
  /// It has collectives for their members, or needs the result of one, or both.
  struct Collectives {
    std::vector<std::pair<Collective, std::shared_ptr<Pledge>>> started;
    std::size_t bytes = 0;
    std::shared_ptr<Pledge> awaited;
  };
  struct Finished {
    std::vector<Tensor> results;
  };
  /// After a Transfer, or if it awaits a collective, `supply` must be called before it can go on.
  using Yield = std::variant<Paused, Transfer, Collectives, Finished>;

  PlanExecution(std::shared_ptr<const Plan> plan, std::vector<Tensor> arguments);

  const Plan& plan() const { return *plan_; }
  /// Empty once it has started. Until then, they may be replaced by copies.
  std::span<Tensor> arguments() { return arguments_; }

  /// Runs kernels until the next stop. An accelerator may have yet to finish them. Throws what a
  /// kernel throws, or Cancelled.
  /// If `is_single_threaded`, this thread does all shares of each kernel, with the same results.
  Yield advance(StepState& step, bool is_single_threaded = false);
  /// After a send, the value is ignored.
  void supply(Tensor value);

 private:
  /// One call of `advance`, which the bodies of If and While share with their callers.
  struct TimeSlice {
    StepState& step;
    double work = 0;
  };

  /// The If or While that is under way.
  struct Nested {
    /// One of `bodies_`.
    PlanExecution* body = nullptr;
    /// A loop's values, while its condition is tested.
    std::optional<std::vector<Tensor>> tested;
  };

  /// A loop starts the same bodies again and again, so their runs and memory are kept meanwhile.
  struct Body {
    const JitFunction* programs;
    std::vector<TensorType> arguments;
    std::unique_ptr<PlanExecution> run;
  };

  void take_in(const StepState& step);
  Yield proceed(TimeSlice& slice);
  std::optional<Yield> execute(const Plan::Instruction& instruction, TimeSlice& slice);
  void compute(const Plan::Instruction& instruction, TimeSlice& slice);
  void run_kernel(const Plan::Instruction& instruction, StepState& step);

  std::optional<Yield> start_collective(const Plan::Instruction& instruction);
  std::optional<Yield> await_collective(const Plan::Instruction& instruction);

  void start_branch(const Plan::Instruction& instruction);
  void start_test(const Plan::Instruction& instruction, std::vector<Tensor> values);
  void start_body(const Plan::Instruction& instruction, int index, std::vector<Tensor> arguments);
  std::optional<Yield> continue_body(const Plan::Instruction& instruction, TimeSlice& slice);

  void store_supplied(const Plan::Instruction& instruction, const Tensor& value);
  void store_outputs(const Plan::Instruction& instruction, std::span<const Tensor> values);
  std::vector<Tensor> tensors_of(std::span<const Plan::Slot> slots) const;

  std::shared_ptr<const Plan> plan_;
  std::vector<Tensor> arguments_;
  std::optional<Tensor> supplied_;
  std::size_t next_ = 0;
  Nested nested_;
  std::vector<Body> bodies_;
  /// Whether it is within a loop.
  bool is_repeated_ = false;
  /// The collectives that it has started since its last stop for them.
  Collectives bucket_;
  /// Of those that it has yet to await, by the storage of their result.
  std::map<int, std::shared_ptr<Pledge>> pledges_;
  std::shared_ptr<Buffer> arena_;
  /// Set if the arena is one that recorded kernels know.
  std::shared_ptr<Workspace> workspace_;
  /// By storage, for those of kind `tensor`.
  std::vector<Tensor> tensors_;
  std::vector<const void*> sources_;
  std::vector<void*> targets_;
};

}  // namespace troupe
