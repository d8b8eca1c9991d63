#pragma once

#include "devices/ops/nn/fused.hpp"
#include "devices/plan/compile/plan.hpp"

namespace troupe::cpu {

/// Runs the plan of a scan's body repeatedly, with all its values at fixed addresses.
class ScanRunner {
 public:
  /// `plan` is the body's, compiled for all of a batch of `rows`, or for some of them.
  ScanRunner(const Scan& scan, std::int64_t rows, std::shared_ptr<const Plan> plan);

  std::size_t scratch_bytes() const { return scratch_bytes_; }
  /// Results without a batch axis are written only by the runner that has row 0.
  void run(const KernelCall& call, std::int64_t first_row) const;

 private:
  /// This runner's slice of one of the scan's inputs or outputs.
  struct Part {
    int index = 0;
    std::size_t bytes = 0;
    /// 0 if the slice is the whole tensor.
    std::size_t row_bytes = 0;
    /// 0 if all iterations use the same slice.
    std::size_t iteration_bytes = 0;
  };

  /// The location of a storage that is not a constant.
  struct Place {
    /// The offset in scratch memory.
    std::size_t offset = 0;
    /// Set if the storage is read in place from one of the scan's inputs.
    std::optional<Part> input;
  };

  /// A loop-carried value: a result that becomes a parameter of the next iteration.
  struct State {
    Part initial;
    int result = 0;
    int parameter = 0;
    /// The offset of a temporary copy, which is needed if the result is itself a parameter.
    std::optional<std::size_t> temporary;
  };

  class Execution;

  std::size_t claim(std::size_t bytes);

  std::shared_ptr<const Plan> plan_;
  /// Indexed by storage.
  std::vector<Place> places_;
  std::vector<State> states_;
  std::vector<Part> outputs_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace troupe::cpu
