#include "devices/cuda/cudnn/cudnn.hpp"
#include "devices/cuda/kernels/channelwise.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe::cuda {
namespace {

class CudnnBatchNorm {
 public:
  CudnnBatchNorm(const Operation& op, StreamPtr stream)
      : norm_(BatchNorm::of(op)), stream_(std::move(stream)) {
    const CudnnLock lock(*stream_);
    const Shape& stored = op.shape(0);
    const bool channels_first = norm_.axis == 1;
    const std::int64_t width = stored[stored.rank() - (channels_first ? 1 : 2)];
    // A 3D volume is treated as a tall 2D image.
    const Shape shape{stored[0], norm_.outer * norm_.inner / stored[0] / width, width,
                      norm_.channels};
    images_ = CudnnLayout::images(op.dtype(0), shape, channels_first).describe();
    by_channel_ = CudnnLayout::by_channel(DType::float32, shape, channels_first).describe();
  }

  std::size_t channel_bytes() const { return norm_.channels * sizeof(float); }

  void forward(const KernelCall& call) const {
    if (norm_.is_training) {
      train(call);
    } else {
      normalise(call.inputs[0], call.inputs[norm_.scale], call.inputs[norm_.offset],
                call.inputs[norm_.mean], call.inputs[norm_.variance], call.outputs[0]);
    }
    write_statistics(norm_, call, *stream_);
  }

  void backward(const KernelCall& call) const {
    const void* gradient = call.inputs[0];
    const void* scale = call.inputs[2];
    const auto* variance = call.input<float>(4);
    invert_deviations(norm_, variance, reinterpret_cast<float*>(call.scratch), *stream_);
    check(api_->normalise_backward(CudnnLock(*stream_).handle(), mode, &alpha_one, &beta_zero,
                                   &alpha_one, &beta_zero, images_.get(), call.inputs[1],
                                   images_.get(), gradient, images_.get(), call.outputs[0],
                                   by_channel_.get(), scale, call.outputs[1], call.outputs[2],
                                   norm_.epsilon, call.inputs[3], call.scratch),
          "differentiate a batch norm");
    if (norm_.is_training) return;
    // The statistics did not depend on the images, so their gradient is only scaled.
    clear(call.scratch);
    normalise(gradient, scale, call.scratch, call.scratch, variance, call.outputs[0]);
  }

 private:
  static constexpr cudnnBatchNormMode_t mode = CUDNN_BATCHNORM_SPATIAL;

  void clear(void* by_channel) const {
    check(cudaMemsetAsync(by_channel, 0, channel_bytes(), stream_->handle()), "clear memory");
  }

  void normalise(const void* x, const void* scale, const void* offset, const void* mean,
                 const void* variance, void* y) const {
    check(api_->normalise(CudnnLock(*stream_).handle(), mode, &alpha_one, &beta_zero, images_.get(),
                          x, images_.get(), y, by_channel_.get(), scale, offset, mean, variance,
                          norm_.epsilon),
          "apply a batch norm");
  }

  /// With an averaging factor of 1, cuDNN's running statistics become the batch's, unless they were
  /// NaN before.
  void train(const KernelCall& call) const {
    clear(call.outputs[3]);
    clear(call.outputs[4]);
    check(api_->normalise_by_batch(CudnnLock(*stream_).handle(), mode, &alpha_one, &beta_zero,
                                   images_.get(), call.inputs[0], images_.get(), call.outputs[0],
                                   by_channel_.get(), call.inputs[norm_.scale],
                                   call.inputs[norm_.offset], 1, call.outputs[3], call.outputs[4],
                                   norm_.epsilon, nullptr, nullptr),
          "train a batch norm");
  }

  const Cudnn* api_ = &Cudnn::get();
  BatchNorm norm_;
  StreamPtr stream_;
  CudnnLayout::Descriptor images_;
  CudnnLayout::Descriptor by_channel_;
};

KernelPtr batch_norm(const Operation& op, const StreamPtr& stream) {
  return make_kernel(
      [layer = CudnnBatchNorm(op, stream)](const KernelCall& call) { layer.forward(call); });
}

KernelPtr batch_norm_gradient(const Operation& op, const StreamPtr& stream) {
  const CudnnBatchNorm layer(op, stream);
  return make_kernel([layer](const KernelCall& call) { layer.backward(call); },
                     {.scratch_bytes = layer.channel_bytes()});
}

bool accepts_batch_norm(const Operation& op) {
  const BatchNorm norm = BatchNorm::of(op);
  // One value has no unbiased variance.
  return suits_libraries(op.input(0)) && op.shape(0)[0] <= max_batch &&
         norm.epsilon >= CUDNN_BN_MIN_EPSILON && (!norm.is_training || norm.outer * norm.inner > 1);
}

}  // namespace

std::optional<KernelEntry> find_batch_norm(std::string_view op) {
  if (!op.starts_with("FusedBatchNorm")) return {};
  return KernelEntry{definition_of(op).has(Trait::batch_norm) ? batch_norm : batch_norm_gradient,
                     accepts_batch_norm};
}

}  // namespace troupe::cuda
