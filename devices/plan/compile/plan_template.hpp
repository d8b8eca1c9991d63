#pragma once

#include "devices/plan/compile/schedule.hpp"
#include "devices/plan/passes/shape_trace.hpp"

namespace troupe {

/// One device's optimised graph, from which it makes a plan for each set of sizes. One thread at a
/// time may use it.
class PlanTemplate {
 public:
  /// Optimises a specialised graph, and makes the plan for its own sizes. `trace` is the one that
  /// it was specialised with, if any, and learns what the passes have assumed.
  PlanTemplate(const Graph& graph, const DevicePtr& device, const Nesting& nesting,
               ShapeTrace* trace);

  /// The latest.
  const std::shared_ptr<const Plan>& plan() const { return plan_; }
  /// False if a pass has made a node whose types the trace does not know.
  bool is_resizable() const { return is_resizable_; }
  /// Makes the plan for what a replay has bound. It keeps the kernels of the latest plan that read
  /// and write only symbols which have not changed.
  void resize(const ShapeTrace& trace);

  /// About how much memory it holds, without weights.
  std::size_t bytes() const;

 private:
  std::shared_ptr<const Plan> plan_;
  bool is_resizable_ = false;
};

/// The one plan of a graph that was specialised without a trace.
std::shared_ptr<const Plan> compile(const Graph& graph, const DevicePtr& device);

/// About how much memory a plan holds beside its schedule, without weights.
std::size_t bytes_of(const Plan& plan);

}  // namespace troupe
