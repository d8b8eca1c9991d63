#pragma once

#include <atomic>
#include <memory>
#include <variant>
#include <vector>

#include "devices/ops/collective.hpp"
#include "devices/plan/plan.hpp"

namespace troupe {

/// One execution of a plan. It never waits: where it needs someone else, `advance` returns and says
/// what for, and the thread is free. One thread at a time may use it.
class Run {
 public:
  /// It has worked for a while, and lets other runs have a turn.
  struct Paused {};
  /// Another part of the function needs `value`.
  struct Sending {
    int key;
    Tensor value;
  };
  /// It needs the value that another part sends under `key`.
  struct Receiving {
    int key;
  };
  struct Finished {
    std::vector<Tensor> results;
  };
  /// After Receiving and AllReduce, `supply` must be called before it can go on.
  using Stop = std::variant<Paused, Sending, Receiving, AllReduce, Finished>;

  Run(std::shared_ptr<const Plan> plan, std::vector<Tensor> arguments);

  const Plan& plan() const { return *plan_; }

  /// Runs kernels until the next stop. Throws what a kernel throws, or Cancelled once the flag is
  /// up, which it reads between kernels.
  Stop advance(const std::atomic<bool>& cancelled);
  void supply(Tensor value);

 private:
  void take_in();
  Stop proceed(const std::atomic<bool>& cancelled);
  std::optional<Stop> execute(const Plan::Instruction& instruction);
  void run_kernel(const Plan::Instruction& instruction);
  void run_late_bound(const Plan::Instruction& instruction);
  std::optional<Stop> start_all_reduce(const Plan::Instruction& instruction);
  void store_output(const Plan::Instruction& instruction, const Tensor& value);
  std::vector<Tensor> tensors_of(const std::vector<Plan::Slot>& slots) const;

  std::shared_ptr<const Plan> plan_;
  std::vector<Tensor> arguments_;
  std::optional<Tensor> supplied_;
  std::size_t next_ = 0;
  std::shared_ptr<Buffer> arena_;
  /// By storage, for those of kind `tensor`.
  std::vector<Tensor> tensors_;
  std::vector<const void*> sources_;
  std::vector<void*> targets_;
};

}  // namespace troupe
