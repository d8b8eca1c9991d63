#pragma once

#include "devices/cpu/pipeline.hpp"
#include "devices/cuda/stream.hpp"

namespace troupe::cuda {

/// Builds one op's kernel out of other kernels of the GPU. Only a pipeline's bookkeeping is used,
/// which never touches an array.
class Steps : private cpu::Pipeline {
 public:
  using Pipeline::Array;
  using Pipeline::Arrays;

  /// Borrows `op` until `finish`.
  Steps(const Operation& op, StreamPtr stream) : Pipeline(op), stream_(std::move(stream)) {}

  using Pipeline::input;
  using Pipeline::inputs;

  /// The output of `kernel`, which has one.
  Array apply(KernelPtr kernel, const Arrays& inputs, const TensorType& output);

  /// These add no step where `array` will do as it is. A constant input is transposed at once, and
  /// no later step may read the original.
  Array transposed(const Array& array, const Ints& order);
  /// `margins` has the count before and after, for each axis.
  Array padded(const Array& array, const Ints& margins);
  Array cropped(const Array& array, const Ints& margins);

  /// `result`, which a step has made, becomes the op's output.
  KernelPtr finish(const Array& result);

 private:
  Array rearranged(std::string op, const Array& array, const std::vector<Tensor>& settings);

  StreamPtr stream_;
  std::optional<int> absorbed_input_;
};

}  // namespace troupe::cuda
