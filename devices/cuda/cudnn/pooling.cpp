#include "devices/cuda/cudnn/cudnn.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/ops/nn/window.hpp"

namespace troupe::cuda {
namespace {

// cuDNN is given only the padding before an image. It computes as many windows as the output has
// pixels, and treats whatever they cover beyond the image as padding too.
struct Pooling {
  Pooling(const Operation& op, const StreamPtr& on) : stream(on) {
    const CudnnLock lock(*on);
    const Window window = pooling_window(op);
    const DType dtype = op.output().dtype;
    images = CudnnLayout::images(dtype, window.input, window.format.channels_first).describe();
    pooled = CudnnLayout::images(dtype, window.output, window.format.channels_first).describe();
    cudnnPoolingDescriptor_t created = nullptr;
    check(api->create_pooling(&created), "describe a window");
    description = {created, api->destroy_pooling};
    const auto narrow = [](const Extents& values) {
      return std::vector<int>(values.begin(), values.end());
    };
    check(api->set_pooling(created,
                           op.op().starts_with("Max") ? CUDNN_POOLING_MAX_DETERMINISTIC
                                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
                           CUDNN_NOT_PROPAGATE_NAN, static_cast<int>(window.size.size()),
                           narrow(window.size).data(), narrow(window.pad_before).data(),
                           narrow(window.strides).data()),
          "describe a window");
  }

  void forward(const void* x, void* y) const {
    check(api->pool(CudnnLock(*stream).handle(), description.get(), &alpha_one, images.get(), x,
                    &beta_zero, pooled.get(), y),
          "pool");
  }

  void backward(const void* x, const void* y, const void* dy, void* dx) const {
    check(
        api->pool_backward(CudnnLock(*stream).handle(), description.get(), &alpha_one, pooled.get(),
                           y, pooled.get(), dy, images.get(), x, &beta_zero, images.get(), dx),
        "differentiate a pooling");
  }

  const Cudnn* api = &Cudnn::get();
  StreamPtr stream;
  CudnnLayout::Descriptor images;
  CudnnLayout::Descriptor pooled;
  std::shared_ptr<cudnnPoolingStruct> description;
};

KernelPtr pool(const Operation& op, const StreamPtr& stream) {
  return make_kernel([pooling = Pooling(op, stream)](const KernelCall& call) {
    pooling.forward(call.inputs[0], call.outputs[0]);
  });
}

KernelPtr max_pool_gradient(const Operation& op, const StreamPtr& stream) {
  return make_kernel([pooling = Pooling(op, stream)](const KernelCall& call) {
    pooling.backward(call.inputs[0], call.inputs[1], call.inputs[2], call.outputs[0]);
  });
}

KernelPtr average_pool_gradient(const Operation& op, const StreamPtr& stream) {
  // The images and their averages are not read, so their gradients stand in for them.
  return make_kernel([pooling = Pooling(op, stream)](const KernelCall& call) {
    pooling.backward(call.outputs[0], call.inputs[1], call.inputs[1], call.outputs[0]);
  });
}

bool accepts_pooling(const Operation& op) {
  const Window window = pooling_window(op);
  // cuDNN iterates over a window's padding too, so a window that dwarfs the images would be very
  // slow.
  for (int i = 0; i < std::ssize(window.size); ++i) {
    if (window.size[i] > (2 * window.input[i + 1]) + 1) return false;
  }
  const DType dtype = op.output().dtype;
  return window.input[0] <= max_batch && suits_libraries({dtype, window.input}) &&
         suits_libraries({dtype, window.output});
}

}  // namespace

// MaxPool3DGrad is not here, because it gives the gradient to all maxima of a window that tie.
std::optional<KernelEntry> find_pooling(std::string_view op) {
  if (op == "AvgPool" || op == "AvgPool3D" || op == "MaxPool" || op == "MaxPool3D" ||
      op == "MaxPoolV2") {
    return KernelEntry{pool, accepts_pooling};
  }
  if (op == "MaxPoolGrad" || op == "MaxPoolGradV2")
    return KernelEntry{max_pool_gradient, accepts_pooling};
  if (op == "AvgPoolGrad" || op == "AvgPool3DGrad") {
    return KernelEntry{average_pool_gradient, accepts_pooling};
  }
  return {};
}

}  // namespace troupe::cuda
