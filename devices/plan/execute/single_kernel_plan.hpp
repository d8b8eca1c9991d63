#pragma once

#include <memory>
#include <optional>
#include <span>

#include "devices/plan/compile/plan.hpp"

namespace troupe {

/// An inexpensive plan that is one kernel with one output, as most eager ops are, or one reshape.
/// It runs without a PlanExecution, whose bookkeeping would cost more than the kernel.
class SingleKernelPlan {
 public:
  static constexpr std::size_t max_inputs = 6;

  /// Returns nothing unless `plan` is of that kind.
  static std::optional<SingleKernelPlan> of(const std::shared_ptr<const Plan>& plan);

  /// `arguments` are in host memory, or in that of the plan's device.
  Tensor run(std::span<const Tensor* const> arguments) const;

 private:
  explicit SingleKernelPlan(std::shared_ptr<const Plan> plan);

  std::shared_ptr<const Plan> plan_;
  /// For each of the kernel's inputs, the index of its parameter, or else -1 and its constant.
  std::array<int, max_inputs> parameters_{};
  std::array<const void*, max_inputs> constants_{};
  std::size_t output_bytes_;
};

}  // namespace troupe
