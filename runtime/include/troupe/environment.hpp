#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/export.hpp"

namespace troupe {

struct DeviceInfo {
  /// As in "/job:localhost/replica:0/task:0/device:CPU:0".
  std::string name;
  /// "CPU" or "GPU".
  std::string type;
  /// Distinguishes it from an earlier device of the same name.
  std::uint64_t incarnation = 0;

  friend bool operator==(const DeviceInfo&, const DeviceInfo&) = default;
};

struct EnvironmentOptions {
  /// The cores that all calls together may keep busy. 0 is all that the process may run on.
  int threads = 0;
  /// The number of CPU devices. They share the cores and the memory.
  int cpu_devices = 1;
  /// The application's own pool, for the work of calls that nobody waits for. It must run each task
  /// later or on another thread, and must not block. If it throws, a thread of Troupe's runs that
  /// task. Without a pool, Troupe starts threads as needed.
  std::function<void(std::function<void()>)> compute_pool{};
  /// A PEM file with a key, its certificate and then the cluster's CA's, as `troupe certs`
  /// writes it. With it, all connections to and from other processes have mutual TLS.
  std::filesystem::path tls_credentials{};
  /// How long another process may be silent before it counts as lost. At least one second.
  std::chrono::duration<double> peer_timeout = std::chrono::seconds(4);
  /// Lets tensors travel through shared memory to this user's processes on this host. Otherwise
  /// they always use TCP.
  bool shared_memory = true;
  /// The bytes that tensors and kernels may take on each GPU. With 0, TROUPE_GPU_MEMORY_LIMIT in
  /// the process's environment says how many, or else all of the GPU's memory may be used.
  std::size_t gpu_memory_limit = 0;
};

/// This process's devices and threads. Copies share them, and so do the contexts that are made from
/// those. They last as long as anything uses them.
class TROUPE_API Environment {
 public:
  explicit Environment(const EnvironmentOptions& options = {});

  int threads() const;
  /// The CPUs, and then any GPUs.
  std::vector<DeviceInfo> devices() const;
  /// Throws InvalidArgument unless `full_name` is exactly that of a device.
  DeviceInfo device(std::string_view full_name) const;

 private:
  friend struct Access;
  explicit Environment(std::shared_ptr<class LocalNode> node) : node_(std::move(node)) {}

  std::shared_ptr<LocalNode> node_;
};

}  // namespace troupe
