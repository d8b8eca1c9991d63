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

  /// Whether it is `node` as it stands, on the host, and so can be resized.
  bool is_resizable_as(const GraphNode& node) const;
  /// This plan of `node` for other sizes, and other values of the `constants` among its inputs,
  /// made from the shape rule and the kernel alone. Returns nothing if those take more than that,
  /// or are invalid.
  std::optional<SingleKernelPlan> resized(const GraphNode& node,
                                          std::span<const Tensor* const> arguments,
                                          std::span<const int> constants) const;

  /// `arguments` are in host memory, or in that of the plan's device.
  Tensor run(std::span<const Tensor* const> arguments) const;

 private:
  explicit SingleKernelPlan(std::shared_ptr<const Plan> plan);

  bool resize(const GraphNode& node, std::span<const Tensor* const> arguments,
              std::span<const int> constants);

  /// After `resized`, its types, constants and kernel are those of the first sizes.
  std::shared_ptr<const Plan> plan_;
  /// The constants of a resized plan, which its kernel may borrow.
  std::vector<Tensor> own_constants_;
  /// Null for a reshape.
  std::shared_ptr<const Kernel> kernel_;
  /// For each of the kernel's inputs, the index of its parameter, or else -1 and its constant.
  std::array<int, max_inputs> parameters_{};
  std::array<const void*, max_inputs> constants_{};
  TensorType output_;
  std::size_t output_bytes_;
  std::size_t scratch_bytes_;
};

}  // namespace troupe
