#pragma once

#include <memory>
#include <optional>
#include <span>

#include "devices/plan/compile/plan.hpp"

namespace troupe {

/// A brief plan that is one kernel with one output, as most eager ops are. It is run without the
/// bookkeeping of a PlanExecution, which would cost more than the kernel.
class SingleKernelPlan {
 public:
  static constexpr std::size_t max_inputs = 6;

  /// Nothing unless `plan` is of that kind.
  static std::optional<SingleKernelPlan> of(const std::shared_ptr<const Plan>& plan);

  /// `arguments` are in host memory, or in that of the plan's device.
  Tensor run(std::span<const Tensor* const> arguments) const;

 private:
  explicit SingleKernelPlan(std::shared_ptr<const Plan> plan);

  std::shared_ptr<const Plan> plan_;
  /// For each of the kernel's inputs, its parameter, or else -1 and its constant.
  std::array<int, max_inputs> parameters_{};
  std::array<const void*, max_inputs> constants_{};
  std::size_t output_bytes_;
};

}  // namespace troupe
