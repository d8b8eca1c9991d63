#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "devices/core/device_stream.hpp"
#include "devices/cuda/runtime/cuda_api.hpp"
#include "devices/cuda/runtime/cuda_options.hpp"

namespace troupe {
class Tripwire;
}

namespace troupe::cuda {

class CopyLane;
class MemoryPool;
class Watcher;

/// The stream that all of a device's kernels go through, with memory in its order. Copies to and
/// from the host have streams of their own. Any thread may use it.
class Stream final : public DeviceStream, public std::enable_shared_from_this<Stream> {
 public:
  /// `failure` is tripped when the card has failed for good.
  Stream(int card, const CudaOptions& options, std::shared_ptr<Tripwire> failure);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override;

  int card() const { return card_; }
  /// Where a kernel queues its work. It is another stream while this thread records, so a kernel
  /// asks at each run.
  cudaStream_t handle() const;
  /// For a kernel whose launches differ from run to run. Throws while this thread records.
  void refuse_capture() const;

  std::shared_ptr<Buffer> allocate(std::size_t bytes);
  std::size_t bytes_in_use() const;
  bool holds(const Tensor& tensor) const { return stream_of(tensor) == this; }
  /// `tensor`, or a copy of it, in this stream's memory and aligned.
  Tensor adopt(const Tensor& tensor);
  /// Returns once the bytes are staged, before they have arrived.
  Tensor upload(const Tensor& on_host);
  /// These two wait for everything that is queued before them.
  Tensor download(const Tensor& on_card) const { return to_host(on_card); }
  void synchronize();

  const Tripwire& failure() const { return *failure_; }
  /// Calls `body` with the card current. If the card has failed, before or meanwhile, it throws
  /// that failure instead of what `body` does.
  void guard(FunctionRef<void()> body) const;

  std::unique_ptr<DeviceEvent> record_event() override;
  Tensor fetch(const Tensor& finished) override;
  bool can_capture() const override { return uses_graphs_; }
  std::unique_ptr<CapturedGraph> capture(FunctionRef<void()> launches) override;
  void copy(std::span<const ByteCopy> copies) override;
  std::size_t spare_bytes() const override;
  void add_evictable(std::weak_ptr<EvictableCache> hoard) override;
  Tensor borrow(const void* data, const TensorType& type, void* stream,
                std::shared_ptr<void> owner) override;
  std::shared_ptr<void> lend(const Tensor& tensor, void* stream) override;

 private:
  class Allocation;
  class Loan;
  class Mark;

  std::shared_ptr<Buffer> allocate(std::size_t bytes, cudaStream_t first_user);
  void make_room(cudaStream_t first_user);
  void throw_if_failed() const;
  /// Finds out whether the error that a call has just met is one that the card keeps.
  void examine() const;

  int card_;
  bool uses_graphs_;
  std::shared_ptr<Tripwire> failure_;
  OwnedStream kernels_{nullptr, nullptr};
  /// CapturedGraph on `kernels_` would take down the copies and allocations of other threads.
  OwnedStream capture_{nullptr, nullptr};
  std::unique_ptr<MemoryPool> pool_;
  std::unique_ptr<CopyLane> uploads_;
  std::unique_ptr<CopyLane> downloads_;
  std::mutex hoards_mutex_;
  std::vector<std::weak_ptr<EvictableCache>> hoards_;
  std::unique_ptr<Watcher> watcher_;
};

using StreamPtr = std::shared_ptr<Stream>;

}  // namespace troupe::cuda
