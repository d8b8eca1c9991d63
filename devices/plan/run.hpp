#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "devices/ops/collective.hpp"
#include "devices/ops/transfer.hpp"
#include "devices/plan/plan.hpp"
#include "devices/plan/pledge.hpp"
#include "devices/step_state.hpp"

namespace troupe {

class Workspace;

/// One execution of a plan. It never waits: where it needs someone else, `advance` returns and says
/// what for, and the thread is free. One thread at a time may use it.
class Run {
 public:
  /// It has worked for a while, and lets other runs have a turn.
  struct Paused {};
  /// It has a value to leave at a rendezvous, or else needs one from there.
  struct Transfer {
    std::string key;
    Meeting meeting;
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
  using Stop = std::variant<Paused, Transfer, Collectives, Finished>;

  Run(std::shared_ptr<const Plan> plan, std::vector<Tensor> arguments);

  const Plan& plan() const { return *plan_; }
  /// Empty once it has started. Until then, they may be replaced by copies.
  std::span<Tensor> arguments() { return arguments_; }

  /// Runs kernels until the next stop. An accelerator may have yet to finish them. Throws what a
  /// kernel throws, or Cancelled.
  /// If `is_solo`, this thread does all shares of each kernel, with the same results.
  Stop advance(StepState& step, bool is_solo = false);
  /// After a send, the value is ignored.
  void supply(Tensor value);

 private:
  /// One call of `advance`, which the bodies of If and While share with their callers.
  struct Turn {
    StepState& step;
    double work = 0;
  };

  /// The If or While that is under way.
  struct Nested {
    /// One of `bodies_`.
    Run* body = nullptr;
    /// A loop's values, while its condition is tested.
    std::optional<std::vector<Tensor>> tested;
  };

  /// A loop starts the same bodies again and again, so their runs and memory are kept meanwhile.
  struct Body {
    const Programs* programs;
    std::vector<TensorType> arguments;
    std::unique_ptr<Run> run;
  };

  void take_in(const StepState& step);
  Stop proceed(Turn& turn);
  std::optional<Stop> execute(const Plan::Instruction& instruction, Turn& turn);
  void compute(const Plan::Instruction& instruction, Turn& turn);
  void run_kernel(const Plan::Instruction& instruction, StepState& step);

  std::optional<Stop> start_collective(const Plan::Instruction& instruction);
  std::optional<Stop> await_collective(const Plan::Instruction& instruction);

  void start_branch(const Plan::Instruction& instruction);
  void start_test(const Plan::Instruction& instruction, std::vector<Tensor> values);
  void start_body(const Plan::Instruction& instruction, int index, std::vector<Tensor> arguments);
  std::optional<Stop> continue_body(const Plan::Instruction& instruction, Turn& turn);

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
