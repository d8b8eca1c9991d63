#pragma once

#include <vector>

#include "devices/common/pipeline_base.hpp"
#include "devices/core/kernel.hpp"
#include "devices/ops/schema/operation.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe::cpu {

/// Prepares the CPU kernel of any built-in op that has one.
KernelPtr prepare_kernel(const Operation& op);

/// Builds one op's kernel out of other CPU kernels.
class Pipeline : public PipelineBase {
 public:
  using PipelineBase::PipelineBase;

  void copy(const Array& source, const StridedView& from, const Array& target,
            const StridedView& to);
  /// Adds the kernel of a single-output op, and returns its output.
  Array apply(std::string op, const Arrays& inputs, Attributes attributes = {});
  /// `cast` and `gather` add no step if `array` already fits.
  Array cast(const Array& array, DType dtype);
  Array gather(const Array& array, const StridedView& view, const Shape& shape);

  /// `result` becomes the op's first output.
  KernelPtr finish(const Array& result);
};

/// Adapts `kernel`, which has its first `inputs` inputs and its one output in `dtype`, to `op`'s.
KernelPtr computing_in(DType dtype, const Operation& op, KernelPtr kernel, int inputs = 1);

}  // namespace troupe::cpu
