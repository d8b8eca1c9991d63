#include "devices/cuda/cuda_device.hpp"

#include "devices/cuda/kernel_table.hpp"

namespace troupe {
namespace cuda {
namespace {

class CudaDevice final : public Device {
 public:
  // One stream takes its work from one thread at a time.
  explicit CudaDevice(int card) : Device({.type = "GPU", .index = card}, 1, 1), card_(card) {}

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return stream()->allocate(bytes); }

  Tensor adopt(const Tensor& tensor) override {
    return stream()->holds(tensor) ? tensor : stream()->upload(to_host(tensor));
  }

  bool knows(std::string_view op) const override { return knows_op(op); }
  bool accepts(const Operation& operation) const override { return has_kernel(operation); }
  Graph optimise(Graph graph) const override { return fuse(std::move(graph), card_); }

  KernelPtr prepare(const Operation& operation, int /*threads*/) override {
    const CurrentCard current(card_);
    return prepare_kernel(operation, stream());
  }

  void enter(int /*threads*/, FunctionRef<void()> body) override {
    const CurrentCard current(card_);
    body();
  }

  void finish() override { stream()->synchronize(); }

 private:
  StreamPtr stream() {
    const std::scoped_lock lock(mutex_);
    if (!stream_) stream_ = std::make_shared<Stream>(card_);
    return stream_;
  }

  int card_;
  std::mutex mutex_;
  StreamPtr stream_;
};

}  // namespace
}  // namespace cuda

Devices find_cuda_devices() {
  int cards = 0;
  if (cudaGetDeviceCount(&cards) != cudaSuccess) return {};
  Devices devices;
  for (int card = 0; card < cards; ++card)
    devices.push_back(std::make_shared<cuda::CudaDevice>(card));
  return devices;
}

}  // namespace troupe
