#pragma once

#include "devices/common/pipeline_base.hpp"
#include "devices/cuda/runtime/stream.hpp"

namespace troupe::cuda {

/// Builds one op's kernel out of other GPU kernels.
class Pipeline : public PipelineBase {
 public:
  /// Borrows `op` until `finish`.
  Pipeline(const Operation& op, StreamPtr stream) : PipelineBase(op), stream_(std::move(stream)) {}

  /// The output of `kernel`, which has one.
  Array apply(KernelPtr kernel, const Arrays& inputs, const TensorType& output);

  /// These methods add no step if `array` already fits. A constant input is transposed immediately,
  /// and no later step may read the original.
  Array transposed(const Array& array, const Ints& order);
  /// `margins` has the count before and after, for each axis.
  Array padded(const Array& array, const Ints& margins);
  Array cropped(const Array& array, const Ints& margins);

  /// `result`, which a step has made, becomes the op's output.
  KernelPtr finish(const Array& result);

 private:
  Array rearranged(std::string op, const Array& array, const std::vector<Tensor>& settings);

  StreamPtr stream_;
  std::optional<int> prepacked_input_;
};

}  // namespace troupe::cuda
