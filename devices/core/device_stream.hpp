#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stop_token>

#include "devices/function_ref.hpp"
#include "messages/buffer.hpp"

// How an accelerator differs from the host: its kernels are queued, and run later in that order.
namespace troupe {

/// The point after all the work that a queue had when this was made.
class DeviceEvent {
 public:
  virtual ~DeviceEvent() = default;

  /// It does not wait. Throws if the device has failed.
  virtual bool is_complete() const = 0;
  /// A token that another thread fires once it is reached, or the device has failed.
  virtual std::stop_token completion_token() const = 0;
};

/// Kernels, with their addresses, that are queued as one.
class CapturedGraph {
 public:
  virtual ~CapturedGraph() = default;
  virtual void replay() const = 0;
};

/// Keeps device memory that it could do without.
class EvictableCache {
 public:
  virtual ~EvictableCache() = default;
  virtual void release() = 0;
};

/// Between two aligned places in device memory.
struct ByteCopy {
  const void* from = nullptr;
  void* to = nullptr;
  std::size_t bytes = 0;
};

/// An accelerator's kernels and memory. Memory may be dropped as soon as its last kernel has been
/// queued. Any thread may use it.
class DeviceStream {
 public:
  virtual ~DeviceStream() = default;

  virtual std::unique_ptr<DeviceEvent> record_event() = 0;
  /// Copies a tensor to the host, beside any kernels. Those that wrote it must have finished.
  virtual Tensor fetch(const Tensor& finished) = 0;

  virtual bool can_capture() const = 0;
  /// Takes down the kernels that `launches` would queue. Null if one of them cannot be recorded.
  /// This, `copy` and a replay are for a thread that has entered the device.
  virtual std::unique_ptr<CapturedGraph> capture(FunctionRef<void()> launches) = 0;
  virtual void copy(std::span<const ByteCopy> copies) = 0;

  /// How much more its limit allows.
  virtual std::size_t spare_bytes() const = 0;
  /// `hoard` is released before an allocation fails.
  virtual void add_evictable(std::weak_ptr<EvictableCache> hoard) = 0;

  /// Another library's memory, as that library's `stream` will leave it. `owner` is dropped after
  /// the last kernel that reads it.
  virtual Tensor borrow(const void* data, const TensorType& type, void* stream,
                        std::shared_ptr<void> owner) = 0;
  /// Lets another library's `stream` read `tensor` for as long as the result exists.
  virtual std::shared_ptr<void> lend(const Tensor& tensor, void* stream) = 0;
};

/// A queue's memory.
class StreamBuffer final : public Buffer {
 public:
  StreamBuffer(void* data, std::shared_ptr<DeviceStream> queue)
      : Buffer(static_cast<std::byte*>(data)), queue_(std::move(queue)) {}

  DeviceStream& stream() const { return *queue_; }
  Tensor to_host(const Tensor& tensor) const override;

 private:
  std::shared_ptr<DeviceStream> queue_;
};

/// Null for a tensor in host memory.
DeviceStream* stream_of(const Tensor& tensor);
/// Whether the kernels of `queue` can read `tensor` where it is. They count on its alignment.
bool is_resident(const Tensor& tensor, const DeviceStream& queue);

/// For the waits on an accelerator that no call's deadline bounds.
inline constexpr std::chrono::minutes longest_device_wait{5};

/// Asks `is_over` until it says yes or the deadline passes, and returns its last answer. It spins
/// at first, because a thread takes longer to wake than most kernels take to run.
bool poll_until(std::chrono::steady_clock::time_point deadline, FunctionRef<bool()> is_over);

/// Waits for the work that `queue` has now. Throws DeadlineExceeded or Cancelled.
void drain(DeviceStream& queue, std::chrono::steady_clock::time_point deadline,
           const std::stop_token& stop = {});

/// `tensor` in host memory. It throws as `drain` does.
Tensor to_host(const Tensor& tensor, std::chrono::steady_clock::time_point deadline,
               const std::stop_token& stop);

}  // namespace troupe
