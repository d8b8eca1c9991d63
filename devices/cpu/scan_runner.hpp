#pragma once

#include "devices/ops/nn/fused.hpp"
#include "devices/plan/compile/plan.hpp"

namespace troupe::cpu {

/// Runs the plan of a scan's step again and again, with all its values at fixed places.
class ScanWalk {
 public:
  /// `plan` is the step's, for all of a batch of `rows` or for some.
  ScanWalk(const Scan& scan, std::int64_t rows, std::shared_ptr<const Plan> plan);

  std::size_t scratch_bytes() const { return scratch_bytes_; }
  /// The results that have no rows are written only by the walk that has row 0.
  void run(const KernelCall& call, std::int64_t first_row) const;

 private:
  /// The walk's part of an input or an output of the scan.
  struct Part {
    int index = 0;
    std::size_t bytes = 0;
    /// 0 if it is the whole.
    std::size_t row_bytes = 0;
    /// 0 if all steps have the same.
    std::size_t step_bytes = 0;
  };

  /// Of a storage that is no constant.
  struct Place {
    /// In scratch memory.
    std::size_t offset = 0;
    /// Set if it is read where the input has it.
    std::optional<Part> input;
  };

  /// A result that becomes a parameter of the next step.
  struct State {
    Part initial;
    int result = 0;
    int parameter = 0;
    /// Where it waits in scratch memory, if the result is itself a parameter.
    std::optional<std::size_t> aside;
  };

  class Pass;

  std::size_t claim(std::size_t bytes);

  std::shared_ptr<const Plan> plan_;
  /// By storage.
  std::vector<Place> places_;
  std::vector<State> states_;
  std::vector<Part> outputs_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace troupe::cpu
