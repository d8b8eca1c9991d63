#include "devices/cuda/kernels.hpp"
#include "devices/cuda/launch.cuh"
#include "devices/ops/formula.hpp"

namespace troupe::cuda {
namespace {

/// One thread for each row.
struct Softmax {
  std::int64_t classes;
  const float* logits;
  float* probabilities;

  /// Returns the logarithm of the probability of `label`.
  TROUPE_HOST_DEVICE float operator()(std::int64_t row, std::int64_t label = 0) const {
    const float* in = logits + (row * classes);
    float* out = probabilities + (row * classes);
    float peak = in[0];
    for (std::int64_t i = 1; i < classes; ++i) peak = maximum(peak, in[i]);
    float sum = 0;
    for (std::int64_t i = 0; i < classes; ++i) sum += out[i] = std::exp(in[i] - peak);
    for (std::int64_t i = 0; i < classes; ++i) out[i] /= sum;
    return (in[label] - peak) - std::log(sum);
  }
};

template <class Label>
struct CrossEntropy {
  Softmax softmax;
  const Label* labels;
  float* losses;

  TROUPE_HOST_DEVICE void operator()(std::int64_t row) const {
    const Label label = labels[row];
    float* gradient = softmax.probabilities + (row * softmax.classes);
    if (label >= 0 && label < softmax.classes) {
      losses[row] = -softmax(row, label);
      gradient[label] -= 1;
      return;
    }
    // A kernel cannot throw. TensorFlow's gives NaN for such a label too.
    losses[row] = NAN;
    for (std::int64_t i = 0; i < softmax.classes; ++i) gradient[i] = NAN;
  }
};

template <class Label>
KernelPtr cross_entropy(const Operation& op, const StreamPtr& stream) {
  return make_kernel([stream, shape = op.shape(0)](const KernelCall& call) {
    launch(*stream, shape[0],
           CrossEntropy<Label>{{shape[1], call.input<float>(0), call.output<float>(1)},
                               call.input<Label>(1),
                               call.output<float>(0)});
  });
}

}  // namespace

KernelPtr softmax(const Operation& op, const StreamPtr& stream) {
  return make_kernel([stream, shape = op.shape(0)](const KernelCall& call) {
    launch(*stream, shape.elements(0, shape.rank() - 1),
           Softmax{shape[shape.rank() - 1], call.input<float>(0), call.output<float>()});
  });
}

KernelPtr sparse_cross_entropy(const Operation& op, const StreamPtr& stream) {
  return op.dtype(1) == DType::int32 ? cross_entropy<std::int32_t>(op, stream)
                                     : cross_entropy<std::int64_t>(op, stream);
}

}  // namespace troupe::cuda
