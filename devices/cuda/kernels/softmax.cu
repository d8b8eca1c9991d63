#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/row.cuh"

namespace troupe::cuda {
namespace {

/// What turns the logits of a row into probabilities.
struct Normaliser {
  template <class Fragment>
  __device__ explicit Normaliser(const Fragment& logits) : max_value(logits.max_value()) {
    const float sum = logits.sum([&](unsigned, float x) { return expf(x - max_value); });
    scale = 1 / sum;
    log_sum = logf(sum);
  }

  __device__ float probability(float logit) const { return expf(logit - max_value) * scale; }
  __device__ float log_probability(float logit) const { return (logit - max_value) - log_sum; }

  float max_value;
  float scale = 0;
  float log_sum = 0;
};

template <class ThreadGroup, class T>
struct Softmax {
  Rows rows;
  bool is_logarithmic;
  const T* logits;
  T* results;

  __device__ void operator()() const {
    if (ThreadGroup::index() >= rows.count) return;
    const unsigned start = ThreadGroup::index() * rows.length;
    const RowFragment<ThreadGroup, T> fragment(logits + start, rows.length);
    const Normaliser normaliser(fragment);
    fragment.each([&](unsigned i, float x) {
      results[start + i] = static_cast<T>(is_logarithmic ? normaliser.log_probability(x)
                                                         : normaliser.probability(x));
    });
  }
};

template <class ThreadGroup, class T>
struct CrossEntropy {
  Rows rows;
  const T* logits;
  /// A class for each row, or else a weight for each logit.
  InputArray labels;
  T* losses;
  T* gradients;

  __device__ void operator()() const {
    const unsigned row = ThreadGroup::index();
    if (row >= rows.count) return;
    const unsigned start = row * rows.length;
    const RowFragment<ThreadGroup, T> fragment(logits + start, rows.length);
    const Normaliser normaliser(fragment);
    float loss = 0;
    if (computes_in_float(labels.dtype)) {
      loss = fragment.sum([&](unsigned i, float x) {
        const auto weight = static_cast<float>(static_cast<const T*>(labels.data)[start + i]);
        gradients[start + i] = static_cast<T>(normaliser.probability(x) - weight);
        return -weight * normaliser.log_probability(x);
      });
    } else {
      // Like TensorFlow's, it gives NaN for a label out of range.
      const std::int64_t label = labels.index_below(rows.length, row);
      loss =
          label < 0 ? NAN : -normaliser.log_probability(static_cast<float>(logits[start + label]));
      fragment.each([&](unsigned i, float x) {
        const float gradient = normaliser.probability(x) - (i == label ? 1.0F : 0.0F);
        gradients[start + i] = static_cast<T>(label < 0 ? NAN : gradient);
      });
    }
    if (ThreadGroup::lane() == 0) losses[row] = static_cast<T>(loss);
  }
};

}  // namespace

KernelPtr softmax(const Operation& op, const StreamPtr& stream) {
  const Rows rows = Rows::of(op.shape(0));
  const bool is_logarithmic = op.op() == "LogSoftmax";
  return rows.visit(op.dtype(0), [&]<class ThreadGroup, class T>(ThreadGroup, T) {
    return make_kernel([=](const KernelCall& call) {
      launch_thread_groups<ThreadGroup>(
          *stream, rows.count,
          Softmax<ThreadGroup, T>{rows, is_logarithmic, call.input<T>(0), call.output<T>()});
    });
  });
}

KernelPtr cross_entropy(const Operation& op, const StreamPtr& stream) {
  const Rows rows = Rows::of(op.shape(0));
  const DType label_dtype = op.dtype(1);
  return rows.visit(op.dtype(0), [&]<class ThreadGroup, class T>(ThreadGroup, T) {
    return make_kernel([=](const KernelCall& call) {
      const InputArray labels{call.inputs[1], label_dtype};
      launch_thread_groups<ThreadGroup>(
          *stream, rows.count,
          CrossEntropy<ThreadGroup, T>{rows, call.input<T>(0), labels, call.output<T>(0),
                                       call.output<T>(1)});
    });
  });
}

}  // namespace troupe::cuda
