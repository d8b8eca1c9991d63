#include <cmath>

#include "devices/cpu/indices.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/simd.hpp"
#include "devices/cpu/threads.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {
namespace {

/// Turns a logit into the logarithm of its probability.
struct Normaliser {
  float peak;
  float log_sum;

  float operator()(float logit) const { return (logit - peak) - log_sum; }
};

Normaliser write_probabilities(const float* logits, float* out, std::int64_t classes) {
  const float peak = simd::reduce(Formula::maximum, logits, classes);
  const float sum = simd::shifted_exp(logits, peak, out, classes);
  for (std::int64_t i = 0; i < classes; ++i) out[i] /= sum;
  return {peak, std::log(sum)};
}

/// A kernel that calls `body(call, row, classes)` for each row of the logits.
template <class Body>
KernelPtr for_each_row(const Operation& op, Body body) {
  require_float32(op.dtype(0));
  const Shape& shape = op.shape(0);
  return make_kernel([body, rows = shape.elements(0, shape.rank() - 1),
                      classes = shape[shape.rank() - 1]](const KernelCall& call) {
    parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = first; row < last; ++row) body(call, row, classes);
    });
  });
}

KernelPtr softmax(const Operation& op) {
  const bool logarithmic = op.op() == "LogSoftmax";
  return for_each_row(op, [=](const KernelCall& call, std::int64_t row, std::int64_t classes) {
    const float* logits = call.input<float>(0) + (row * classes);
    float* out = call.output<float>() + (row * classes);
    const Normaliser normalise = write_probabilities(logits, out, classes);
    if (logarithmic) std::transform(logits, logits + classes, out, normalise);
  });
}

KernelPtr cross_entropy(const Operation& op) {
  const DType label_dtype = op.dtype(1);
  return for_each_row(op, [=](const KernelCall& call, std::int64_t row, std::int64_t classes) {
    const float* logits = call.input<float>(0) + (row * classes);
    float* gradient = call.output<float>(1) + (row * classes);
    const Normaliser normalise = write_probabilities(logits, gradient, classes);
    float loss = 0;
    if (label_dtype == DType::float32) {
      const float* labels = call.input<float>(1) + (row * classes);
      for (std::int64_t i = 0; i < classes; ++i) {
        loss -= labels[i] * normalise(logits[i]);
        gradient[i] -= labels[i];
      }
    } else {
      const std::int64_t label = read_index(call.inputs[1], label_dtype, row);
      require(label >= 0 && label < classes, "label {} is not in [0, {})", label, classes);
      loss = -normalise(logits[label]);
      gradient[label] -= 1;
    }
    call.output<float>(0)[row] = loss;
  });
}

}  // namespace

KernelTable softmax_kernels() {
  return {
      {"LogSoftmax", softmax},
      {"Softmax", softmax},
      {"SoftmaxCrossEntropyWithLogits", cross_entropy},
      {"SparseSoftmaxCrossEntropyWithLogits", cross_entropy},
  };
}

}  // namespace troupe::cpu
