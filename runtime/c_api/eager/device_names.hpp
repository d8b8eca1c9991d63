#pragma once

#include <map>
#include <mutex>
#include <set>

#include "devices/core/device.hpp"
#include "troupe/context.hpp"

namespace troupe::c_api {

/// A device as a program has asked for it.
struct DeviceRequest {
  /// The canonical spelling.
  std::string name;
  /// The name for the runtime, to which this process is always "localhost".
  std::string target;
  /// Whether there was such a device.
  bool exists = false;
  /// TensorFlow takes "/cpu:0" only for an op, and "CPU:0" only as the target of a copy.
  bool is_specification = false;
  bool names_one_device = false;
  /// Null unless it is a CPU of this process.
  Device* cpu = nullptr;
};

using DeviceRequestPtr = std::shared_ptr<const DeviceRequest>;

/// Translates between a program's names of devices and the runtime's. They differ once a ServerDef
/// has given this process a task. Any thread may use it.
class DeviceNames {
 public:
  explicit DeviceNames(const Context& context) : context_(&context) {}

  /// Throws InvalidArgument for a malformed name. Parsing takes as long as a small op, so the
  /// results are cached.
  DeviceRequestPtr request(std::string_view name);
  /// The program's name for a full name of the runtime's. It lives as long as this object.
  const std::string& shown(const std::string& full_name);

  /// Takes the job and the task of this process, after the cluster has changed.
  void set_own_task(std::optional<DeviceName> task);
  std::optional<DeviceName> own_task() const;

 private:
  static constexpr std::size_t max_requests = 256;

  const Context* context_;
  mutable std::mutex mutex_;
  std::optional<DeviceName> own_task_;
  std::map<std::string, DeviceRequestPtr, std::less<>> requests_;
  /// One for each device that the context has ever had.
  std::set<std::string, std::less<>> shown_;
};

}  // namespace troupe::c_api
