#include <cmath>

#include "devices/cpu/simd/simd_rows.hpp"
#include "devices/cpu/support/float_types.hpp"
#include "devices/cpu/support/indices.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/pipeline.hpp"
#include "devices/cpu/support/threads.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

/// Turns a logit into the logarithm of its probability.
template <class T>
struct Normaliser {
  T peak;
  T log_sum;

  T operator()(T logit) const { return (logit - peak) - log_sum; }
};

template <class T>
Normaliser<T> write_probabilities(const T* logits, T* out, std::int64_t classes) {
  if constexpr (std::is_same_v<T, float>) {
    const auto [peak, sum] = simd::softmax(logits, out, classes);
    return {peak, std::log(sum)};
  } else {
    const T peak = *std::max_element(logits, logits + classes);
    T sum = 0;
    for (std::int64_t i = 0; i < classes; ++i) sum += out[i] = std::exp(logits[i] - peak);
    for (std::int64_t i = 0; i < classes; ++i) out[i] /= sum;
    return {peak, std::log(sum)};
  }
}

/// A kernel that calls `body(T(), call, row, classes)` for each row of `logits`, which are `T`s.
template <class Body>
KernelPtr for_each_row(const TensorType& logits, Body body) {
  const std::int64_t rows = logits.shape.elements(0, logits.shape.rank() - 1);
  const std::int64_t classes = logits.shape[logits.shape.rank() - 1];
  return visit_float_type(logits.dtype, [&]<class T>(T) {
    return make_kernel([=](const KernelCall& call) {
      parallel_for(call.threads, rows, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t row = first; row < last; ++row) body(T(), call, row, classes);
      });
    });
  });
}

KernelPtr softmax(const Operation& op) {
  const bool logarithmic = op.op() == "LogSoftmax";
  const auto body = [=]<class T>(T, const KernelCall& call, std::int64_t row,
                                 std::int64_t classes) {
    const T* logits = call.input<T>(0) + (row * classes);
    T* out = call.output<T>() + (row * classes);
    const Normaliser<T> normalise = write_probabilities(logits, out, classes);
    if (logarithmic) std::transform(logits, logits + classes, out, normalise);
  };
  return for_each_row(op.input(0), body);
}

KernelPtr cross_entropy(const Operation& op) {
  const TensorType& type = op.output(1);
  require(is_floating(type.dtype), "logits cannot be {}", type.dtype);
  if (type.shape.elements() == 0) return zeros(op);
  const auto body = []<class T>(T, const KernelCall& call, std::int64_t row, std::int64_t classes) {
    const T* logits = call.input<T>(0) + (row * classes);
    const T* labels = call.input<T>(1) + (row * classes);
    T* gradient = call.output<T>(1) + (row * classes);
    const Normaliser<T> normalise = write_probabilities(logits, gradient, classes);
    T loss = 0;
    for (std::int64_t i = 0; i < classes; ++i) {
      loss -= labels[i] * normalise(logits[i]);
      gradient[i] -= labels[i];
    }
    call.output<T>(0)[row] = loss;
  };
  Pipeline pipeline(op);
  Pipeline::Arrays inputs = pipeline.inputs();
  for (Pipeline::Array& input : inputs) {
    input = pipeline.gather(input, broadcast(input.type.shape, type.shape), type.shape);
  }
  pipeline.add(for_each_row(type, body), inputs, {pipeline.output(0), pipeline.output(1)});
  return pipeline.finish(pipeline.output());
}

KernelPtr sparse_cross_entropy(const Operation& op) {
  const DType label_dtype = op.dtype(1);
  const auto body = [=]<class T>(T, const KernelCall& call, std::int64_t row,
                                 std::int64_t classes) {
    const T* logits = call.input<T>(0) + (row * classes);
    T* gradient = call.output<T>(1) + (row * classes);
    const Normaliser<T> normalise = write_probabilities(logits, gradient, classes);
    const std::int64_t label = read_index(call.inputs[1], label_dtype, row);
    require(label >= 0 && label < classes, "label {} is not in [0, {})", label, classes);
    call.output<T>(0)[row] = -normalise(logits[label]);
    gradient[label] -= 1;
  };
  return for_each_row(op.input(0), body);
}

}  // namespace

KernelTable softmax_kernels() {
  return {
      {"LogSoftmax", softmax},
      {"Softmax", softmax},
      {"SoftmaxCrossEntropyWithLogits", cross_entropy},
      {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy},
  };
}

}  // namespace troupe::cpu
