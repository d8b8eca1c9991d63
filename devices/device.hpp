#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "devices/function_ref.hpp"
#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"
#include "messages/device_name.hpp"

namespace troupe {

/// Memory and kernels of one kind. Any thread may call any method.
class Device {
 public:
  Device(DeviceName name, int threads) : name_(std::move(name)), threads_(threads) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Its type and index.
  const DeviceName& name() const { return name_; }
  /// The host threads that all its runs together may keep busy.
  int threads() const { return threads_; }

  virtual std::shared_ptr<Buffer> allocate(std::size_t bytes) = 0;
  /// `tensor` itself if it is in this device's memory, or else a copy that is.
  virtual Tensor adopt(const Tensor& tensor) = 0;

  /// Whether it has a kernel for some dtypes of the op called `op`.
  virtual bool knows(std::string_view op) const = 0;
  /// Whether `prepare` would succeed. The host says yes to all, being the last resort.
  virtual bool accepts(const Operation& operation) const = 0;
  /// Rewrites a specialised graph into the ops that it runs best.
  virtual Graph optimise(Graph graph) const = 0;
  virtual KernelPtr prepare(const Operation& operation, int threads) = 0;

  /// Sets up the calling thread for kernels of up to `threads`, calls `body`, and restores it.
  virtual void enter(int threads, FunctionRef<void()> body) = 0;
  /// Waits for the kernels that have been started, and throws if one failed.
  virtual void finish() = 0;

 private:
  DeviceName name_;
  int threads_;
};

using DevicePtr = std::shared_ptr<Device>;

/// A node's devices. The first is the host's CPU.
using Devices = std::vector<DevicePtr>;

/// The first device of `name`'s type and index. Throws InvalidArgument, listing them all.
const DevicePtr& find_device(const Devices& devices, const DeviceName& name);

}  // namespace troupe
