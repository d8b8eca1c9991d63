#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "devices/core/kernel.hpp"
#include "devices/function_ref.hpp"
#include "devices/ops/schema/operation.hpp"
#include "messages/device_name.hpp"

namespace troupe {

class Interconnect;
class ShapeTrace;
class Tripwire;
class DeviceStream;

/// Memory and kernels of one kind. Any thread may call any method.
class Device {
 public:
  Device(DeviceName name, int threads);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Its type and index.
  const DeviceName& name() const { return name_; }
  /// As in "/job:localhost/replica:0/task:0/device:CPU:0".
  const std::string& full_name() const { return full_name_; }
  /// Tells it from an earlier device of the same name.
  std::uint64_t incarnation() const { return incarnation_; }
  /// Whether it computes in host memory.
  bool is_host() const { return is_host_; }
  /// The host threads that all its runs together may keep busy.
  int threads() const { return threads_; }

  virtual std::shared_ptr<Buffer> allocate(std::size_t bytes) = 0;
  /// The same for memory that is given back when a run ends.
  virtual std::shared_ptr<Buffer> allocate_arena(std::size_t bytes) { return allocate(bytes); }
  /// `tensor` itself if it is in this device's memory, or else a copy that is.
  virtual Tensor adopt(const Tensor& tensor) = 0;

  /// Whether a run may write to `tensor`, because it came from `allocate` and has no other holder.
  virtual bool may_overwrite(const Tensor& /*tensor*/) const { return false; }

  /// Whether it has a kernel for some dtypes of the op called `op`.
  virtual bool knows(std::string_view op) const = 0;
  /// Whether `prepare` would succeed. The host says yes to all, being the last resort.
  virtual bool accepts(const Operation& operation) const = 0;
  /// Rewrites a specialised graph into the ops that it runs best.
  /// `trace` is the one that it was specialised with, if any.
  virtual Graph optimise(Graph graph, ShapeTrace* trace) const = 0;
  virtual KernelPtr prepare(const Operation& operation, int threads) = 0;

  /// Sets up the calling thread for kernels of up to `threads`, calls `body`, and restores it.
  virtual void enter(int threads, FunctionRef<void()> body) = 0;
  /// Waits for the kernels that have been started, and throws if one failed.
  virtual void finish() = 0;

  // These are null on the host.

  /// Where its kernels wait for their turn. Asking for it starts the device.
  virtual DeviceStream* stream() { return nullptr; }
  /// Trips when it has failed for good.
  virtual const Tripwire* failure() const { return nullptr; }
  /// What carries its tensors to other accelerators without the host, if anything does.
  virtual Interconnect* interconnect() { return nullptr; }

  /// Of its own memory, which the host has none of. It does not start the device.
  virtual std::size_t bytes_in_use() const { return 0; }

 private:
  DeviceName name_;
  std::string full_name_;
  std::uint64_t incarnation_;
  bool is_host_;
  int threads_;
};

using DevicePtr = std::shared_ptr<Device>;

/// A node's devices. The first is the host's CPU.
using Devices = std::vector<DevicePtr>;

/// `device.adopt(tensor)`. Unless memory is short, a failure is Internal, as in TensorFlow.
Tensor copy_to(Device& device, const Tensor& tensor);

/// The first device of `name`'s type and index. Throws InvalidArgument, listing them all.
const DevicePtr& find_device(const Devices& devices, const DeviceName& name);

}  // namespace troupe
