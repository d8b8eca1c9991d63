#pragma once

#include "devices/plan/compile/schedule.hpp"
#include "devices/plan/passes/shape_trace.hpp"

namespace troupe {

/// About 20 microseconds. Below that, waking a second thread costs more than it saves.
inline constexpr double min_parallel_work = 600'000;

/// One device's optimised and scheduled graph, from which a plan is made for each set of sizes. It
/// is not thread-safe.
class PlanTemplate {
 public:
  /// Optimises a specialised graph, and makes the plan for its current sizes. `trace` is the one
  /// that the graph was specialised with, or null. The passes' assumptions are added to it.
  PlanTemplate(const Graph& graph, const DevicePtr& device, const Nesting& nesting,
               ShapeTrace* trace);

  /// The plan for the most recent sizes.
  const std::shared_ptr<const Plan>& plan() const { return plan_; }
  /// False if a pass has made a node whose types the trace does not know.
  bool is_resizable() const { return is_resizable_; }
  /// Makes the plan for the sizes of `trace`'s latest replay. It reuses the previous plan's kernels
  /// whose input and output types have not changed.
  void resize(const ShapeTrace& trace);

  /// The template's approximate size in memory, without weights.
  std::size_t bytes() const;

 private:
  std::shared_ptr<const Plan> plan_;
  bool is_resizable_ = false;
};

/// Compiles a graph that was specialised without a trace.
std::shared_ptr<const Plan> compile(const Graph& graph, const DevicePtr& device);

/// A plan's approximate size in memory, without its schedule and weights.
std::size_t bytes_of(const Plan& plan);

}  // namespace troupe
