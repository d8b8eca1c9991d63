#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/row.cuh"
#include "devices/ops/nn/fused.hpp"

namespace troupe::cuda {
namespace {

template <class ThreadGroup, class T>
struct NormaliseRows {
  Rows rows;
  LayerNorm norm;
  const T* values;
  const T* scales;
  const T* offsets;
  T* results;

  __device__ void operator()() const {
    if (ThreadGroup::index() >= rows.count) return;
    const unsigned start = ThreadGroup::index() * rows.length;
    const RowFragment<ThreadGroup, T> fragment(values + start, rows.length);
    const auto length = static_cast<float>(rows.length);
    const float mean =
        norm.centres ? fragment.sum([](unsigned, float x) { return x; }) / length : 0;
    const float squares = fragment.sum([&](unsigned, float x) { return (x - mean) * (x - mean); });
    const float factor = 1 / sqrtf((squares / length) + norm.epsilon);
    fragment.each([&](unsigned i, float x) {
      const unsigned at = norm.is_uniform ? 0 : i;
      const float scaled = (x - mean) * factor * static_cast<float>(scales[at]);
      results[start + i] = static_cast<T>(scaled + static_cast<float>(offsets[at]));
    });
  }
};

}  // namespace

KernelPtr layer_norm(const Operation& op, const StreamPtr& stream) {
  const Rows rows = Rows::of(op.shape(0));
  const LayerNorm norm = LayerNorm::of(op);
  return rows.visit(op.dtype(0), [&]<class ThreadGroup, class T>(ThreadGroup, T) {
    return make_kernel([=](const KernelCall& call) {
      launch_thread_groups<ThreadGroup>(
          *stream, rows.count,
          NormaliseRows<ThreadGroup, T>{rows, norm, call.input<T>(0), call.input<T>(1),
                                        call.input<T>(2), call.output<T>()});
    });
  });
}

}  // namespace troupe::cuda
