#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/launch.cuh"
#include "devices/cuda/primitives/typed_arrays.cuh"
#include "devices/ops/nn/normalisation.hpp"

namespace troupe::cuda {
namespace {

/// A thread for each element. Its neighbours come from the cache.
struct LocalResponseKernel {
  LocalResponse lrn;
  unsigned channels;
  InputArray images;
  /// Only LRNGrad sets `gradients` and `responses`.
  InputArray gradients;
  InputArray responses;
  OutputArray results;

  /// The sum of `term(j)` over the channels around element `i`.
  template <class Term>
  __device__ float sum_around(std::int64_t i, const Term& term) const {
    const std::int64_t channel = static_cast<unsigned>(i) % channels;
    const std::int64_t last = i + std::min<std::int64_t>(lrn.radius, channels - 1 - channel);
    float sum = 0;
    for (auto j = i - std::min<std::int64_t>(lrn.radius, channel); j <= last; ++j) sum += term(j);
    return sum;
  }

  __device__ float norm(std::int64_t i) const {
    const auto square = [&](std::int64_t j) { return images.at<float>(j) * images.at<float>(j); };
    return lrn.bias + (lrn.alpha * sum_around(i, square));
  }

  __device__ void operator()(std::int64_t i) const {
    const auto x = images.at<float>(i);
    const float divisor = powf(norm(i), lrn.beta);
    if (gradients.data == nullptr) return results.set(i, x / divisor);
    const float pull = sum_around(i, [&](std::int64_t j) {
      return gradients.at<float>(j) * responses.at<float>(j) / norm(j);
    });
    results.set(i, (gradients.at<float>(i) / divisor) - (2 * lrn.alpha * lrn.beta * x * pull));
  }
};

}  // namespace

KernelPtr local_response(const Operation& op, const StreamPtr& stream) {
  return make_kernel([stream, lrn = LocalResponse::of(op), shape = op.shape(0),
                      dtype = op.dtype(0)](const KernelCall& call) {
    LocalResponseKernel body{lrn, static_cast<unsigned>(shape[3]), {call.inputs[0], dtype}};
    if (call.inputs.size() > 1) {
      body.gradients = std::exchange(body.images, {call.inputs[1], dtype});
      body.responses = {call.inputs[2], dtype};
    }
    body.results = {call.outputs[0], dtype};
    launch(*stream, shape.elements(), body);
  });
}

}  // namespace troupe::cuda
