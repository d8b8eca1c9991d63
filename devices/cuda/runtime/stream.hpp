#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "devices/core/device_stream.hpp"
#include "devices/cuda/runtime/cuda_api.hpp"
#include "devices/cuda/runtime/cuda_options.hpp"

namespace troupe {}

namespace troupe::cuda {

class CopyStream;
class MemoryPool;
class EventPoller;

/// The stream that all of a device's kernels go through, with memory in its order. Copies to and
/// from the host have streams of their own. Any thread may use it.
class Stream final : public DeviceStream, public std::enable_shared_from_this<Stream> {
 public:
  /// `failure` is set when the GPU has failed permanently.
  Stream(int gpu, const CudaOptions& options, Promise<> failure);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override;

  int gpu() const { return gpu_; }
  /// The stream to launch kernels on. It differs while this thread is capturing a graph, so a
  /// kernel must ask each time that it runs.
  cudaStream_t handle() const;
  /// Throws if this thread is capturing a graph. Call it before work that cannot be captured.
  void require_not_capturing() const;

  std::shared_ptr<Buffer> allocate(std::size_t bytes);
  std::size_t bytes_in_use() const;
  bool holds(const Tensor& tensor) const { return stream_of(tensor) == this; }
  /// `tensor`, or a copy of it, in this stream's memory and aligned.
  Tensor adopt(const Tensor& tensor);
  /// Returns once the bytes are staged, before they have arrived.
  Tensor upload(const Tensor& on_host);
  /// `download` and `synchronize` wait for all work that is queued before them.
  Tensor download(const Tensor& on_gpu) const { return to_host(on_gpu); }
  void synchronize();

  /// Calls `body` with the GPU current. If the GPU has failed, before or meanwhile, it throws
  /// that failure instead of what `body` does.
  void guard(FunctionRef<void()> body) const;

  std::unique_ptr<DeviceEvent> record_event() override;
  Tensor fetch(const Tensor& finished) override;
  bool can_capture() const override { return uses_graphs_; }
  std::unique_ptr<CapturedGraph> capture(FunctionRef<void()> launches) override;
  void copy(std::span<const ByteCopy> copies) override;
  std::size_t spare_bytes() const override;
  void add_evictable(std::weak_ptr<EvictableCache> cache) override;
  Tensor borrow(const void* data, const TensorType& type, void* stream,
                std::shared_ptr<void> owner) override;
  std::shared_ptr<void> lend(const Tensor& tensor, void* stream) override;

 private:
  class Allocation;
  class ExternalBuffer;
  class StreamEvent;

  std::shared_ptr<Buffer> allocate(std::size_t bytes, cudaStream_t first_user);
  void make_room(cudaStream_t first_user);
  void throw_if_failed() const;
  /// Sets `failure_` if the error that a call has just met is a sticky one.
  void detect_sticky_error() const;

  int gpu_;
  bool uses_graphs_;
  Promise<> failure_;
  OwnedStream kernels_{nullptr, nullptr};
  /// A separate stream, because capturing on `kernels_` would include other threads' copies and
  /// allocations.
  OwnedStream capture_{nullptr, nullptr};
  std::unique_ptr<MemoryPool> pool_;
  std::unique_ptr<CopyStream> uploads_;
  std::unique_ptr<CopyStream> downloads_;
  std::mutex caches_mutex_;
  std::vector<std::weak_ptr<EvictableCache>> caches_;
  std::unique_ptr<EventPoller> poller_;
};

using StreamPtr = std::shared_ptr<Stream>;

}  // namespace troupe::cuda
