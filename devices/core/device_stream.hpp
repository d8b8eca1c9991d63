#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stop_token>

#include "messages/core/buffer.hpp"
#include "messages/support/function_ref.hpp"
#include "messages/support/future.hpp"

// The asynchronous side of a GPU, without CUDA's headers: kernels are queued on a stream, and run
// later in that order.
namespace troupe {

/// Completes when all work that its stream had at the time of recording has finished.
class DeviceEvent {
 public:
  virtual ~DeviceEvent() = default;

  /// Does not block. Throws if the device has failed.
  virtual bool is_complete() const = 0;
  /// Another thread makes the future ready once the event completes, or the device fails.
  virtual Future<> completion() const = 0;
};

/// A sequence of kernels with fixed addresses that is launched as one: a CUDA graph.
class CapturedGraph {
 public:
  virtual ~CapturedGraph() = default;
  virtual void launch() const = 0;
};

/// A cache of device memory that is emptied when the device runs out.
class EvictableCache {
 public:
  virtual ~EvictableCache() = default;
  virtual void release() = 0;
};

/// A copy between two aligned addresses in device memory.
struct ByteCopy {
  const void* from = nullptr;
  void* to = nullptr;
  std::size_t bytes = 0;
};

/// A GPU's stream of kernels and its stream-ordered memory: a buffer may be freed as soon as its
/// last kernel has been queued. All methods are thread-safe.
class DeviceStream {
 public:
  virtual ~DeviceStream() = default;

  virtual std::unique_ptr<DeviceEvent> record_event() = 0;
  /// Copies a tensor to the host, concurrently with kernels. The kernels that wrote the tensor must
  /// have finished.
  virtual Tensor fetch(const Tensor& finished) = 0;

  virtual bool can_capture() const = 0;
  /// Captures the kernels that `launches` queues, without running them. Returns null if one of them
  /// cannot be captured. Like `copy` and `CapturedGraph::launch`, call it within `Device::enter`.
  virtual std::unique_ptr<CapturedGraph> capture(FunctionRef<void()> launches) = 0;
  virtual void copy(std::span<const ByteCopy> copies) = 0;

  /// How many more bytes the memory limit allows.
  virtual std::size_t spare_bytes() const = 0;
  /// Registers a cache to be released before an allocation fails.
  virtual void add_evictable(std::weak_ptr<EvictableCache> cache) = 0;

  /// Wraps another library's memory as a tensor, ordered after the work on that library's `stream`.
  /// `owner` is dropped after the last kernel that reads the tensor.
  virtual Tensor borrow(const void* data, const TensorType& type, void* stream,
                        std::shared_ptr<void> owner) = 0;
  /// Lets another library's `stream` read `tensor` for as long as the result exists.
  virtual std::shared_ptr<void> lend(const Tensor& tensor, void* stream) = 0;
};

/// Device memory that belongs to a stream.
class StreamBuffer final : public Buffer {
 public:
  StreamBuffer(void* data, std::shared_ptr<DeviceStream> stream)
      : Buffer(static_cast<std::byte*>(data)), stream_(std::move(stream)) {}

  DeviceStream& stream() const { return *stream_; }
  Tensor to_host(const Tensor& tensor) const override;

 private:
  std::shared_ptr<DeviceStream> stream_;
};

/// The stream that owns `tensor`'s memory, or null for a tensor in host memory.
DeviceStream* stream_of(const Tensor& tensor);
/// Whether kernels on `stream` can read `tensor` in place, which requires it to be aligned.
bool is_resident(const Tensor& tensor, const DeviceStream& stream);

/// The timeout for waits on a GPU that have no call's deadline.
inline constexpr std::chrono::minutes max_device_wait{5};

/// Polls `is_done` until it returns true or the deadline passes, and returns its last result. It
/// spins at first, because waking a thread takes longer than most kernels run.
bool poll_until(std::chrono::steady_clock::time_point deadline, FunctionRef<bool()> is_done);

/// Waits for the work that is now on `stream`. Throws DeadlineExceeded or Cancelled.
void drain(DeviceStream& stream, std::chrono::steady_clock::time_point deadline,
           const std::stop_token& stop = {});

/// Returns `tensor` in host memory, after waiting as `drain` does.
Tensor to_host(const Tensor& tensor, std::chrono::steady_clock::time_point deadline,
               const std::stop_token& stop);

}  // namespace troupe
