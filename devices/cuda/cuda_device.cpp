#include "devices/cuda/cuda_device.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "devices/cuda/kernel_table.hpp"
#include "devices/cuda/nccl/interconnect.hpp"

namespace troupe {
namespace cuda {
namespace {

/// The libraries' handles belong to a physical GPU, which several Device objects may share.
std::recursive_mutex& launch_mutex(int gpu) {
  static std::mutex mutex;
  static std::map<int, std::recursive_mutex> by_gpu;
  const std::scoped_lock lock(mutex);
  return by_gpu[gpu];
}

class CudaDevice final : public Device {
 public:
  // One stream takes its work from one thread at a time.
  CudaDevice(int gpu, const CudaOptions& options)
      : Device({.type = "GPU", .index = gpu}, 1), gpu_(gpu), options_(options) {}

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override {
    return started_stream()->allocate(bytes);
  }

  Tensor adopt(const Tensor& tensor) override { return started_stream()->adopt(tensor); }

  bool knows(std::string_view op) const override { return knows_op(op); }
  bool accepts(const Operation& operation) const override { return has_kernel(operation); }
  Graph optimise(Graph graph, ShapeTrace* trace) const override {
    return fuse(std::move(graph), gpu_, trace);
  }

  KernelPtr prepare(const Operation& operation, int /*threads*/) override {
    KernelPtr kernel;
    started_stream()->guard([&] { kernel = prepare_kernel(operation, started_stream()); });
    return kernel;
  }

  void enter(int /*threads*/, FunctionRef<void()> body) override {
    const std::scoped_lock lock(*launching_);
    started_stream()->guard(body);
  }

  void finish() override { started_stream()->synchronize(); }

  DeviceStream* stream() override { return started_stream().get(); }
  const Future<>* failure() const override { return &failed_; }
  Interconnect* interconnect() override { return interconnect_.get(); }
  std::size_t bytes_in_use() const override { return has_started_ ? stream_->bytes_in_use() : 0; }

 private:
  const StreamPtr& started_stream() {
    if (has_started_) return stream_;
    const std::scoped_lock lock(mutex_);
    if (!stream_) stream_ = std::make_shared<Stream>(gpu_, options_, failure_);
    has_started_ = true;
    return stream_;
  }

  int gpu_;
  CudaOptions options_;
  std::recursive_mutex* launching_ = &launch_mutex(gpu_);
  Promise<> failure_ = Promise<>::make();
  Future<> failed_ = failure_.future();
  std::mutex mutex_;
  std::atomic<bool> has_started_ = false;
  StreamPtr stream_;
  std::unique_ptr<Interconnect> interconnect_ = make_interconnect(*this);
};

}  // namespace
}  // namespace cuda

Devices find_cuda_devices(const CudaOptions& options) {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess) return {};
  Devices devices;
  for (int gpu = 0; gpu < gpus; ++gpu)
    devices.push_back(std::make_shared<cuda::CudaDevice>(gpu, options));
  return devices;
}

}  // namespace troupe
