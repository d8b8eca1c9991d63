#include "runtime/core/local_devices.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "actors/support/external_pool.hpp"
#include "devices/core/env_flags.hpp"
#include "devices/core/interconnect.hpp"
#include "devices/cpu/cpu_device.hpp"
#include "devices/cuda/cuda_device.hpp"
#include "messages/support/cgroup_limits.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr int max_threads = 1024;

std::size_t byte_count(const char* name) {
  constexpr std::array<std::pair<std::string_view, int>, 4> units{
      {{"", 0}, {"KiB", 10}, {"MiB", 20}, {"GiB", 30}}};
  const char* setting = secure_getenv(name);
  const std::string_view text = setting == nullptr || *setting == '\0' ? "0" : setting;
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  for (const auto& [unit, shift] : units) {
    if (error == std::errc() && text.substr(end - text.data()) == unit &&
        count <= std::numeric_limits<std::size_t>::max() >> shift) {
      return count << shift;
    }
  }
  fail(Code::invalid_argument,
       "{} must be a whole number of bytes, KiB, MiB or GiB, such as 512MiB, got '{}'", name, text);
}

}  // namespace

Devices find_local_devices(int threads, int cpus, std::size_t gpu_memory_limit) {
  require(cpus >= 1 && cpus <= max_cpu_devices, "cpu_devices must be from 1 to {}, got {}",
          max_cpu_devices, cpus);
  require(threads >= 0 && threads <= max_threads, "threads must be from 0 to {}, got {}",
          max_threads, threads);
  if (threads == 0) threads = std::min(usable_cores(), max_threads);
  Devices devices;
  for (int i = 0; i < cpus; ++i) {
    devices.push_back(make_cpu_device(threads, i, wants_fusion()));
  }
  const CudaOptions cuda{.memory_limit = gpu_memory_limit > 0
                                             ? gpu_memory_limit
                                             : byte_count("TROUPE_GPU_MEMORY_LIMIT"),
                         .uses_graphs = env_flag("TROUPE_CUDA_GRAPHS", true)};
  for (DevicePtr& gpu : find_cuda_devices(cuda)) devices.push_back(std::move(gpu));
  return devices;
}

LocalNode::Options local_node_options(const EnvironmentOptions& options) {
  require(options.peer_timeout >= std::chrono::seconds(1) &&
              options.peer_timeout <= std::chrono::days(1),
          "the peer timeout must be from 1 s to a day, got {} s", options.peer_timeout.count());
  Devices devices =
      find_local_devices(options.threads, options.cpu_devices, options.gpu_memory_limit);
  for (const DevicePtr& device : devices) {
    Interconnect* interconnect = device->interconnect();
    if (interconnect != nullptr && !options.tls_credentials.empty())
      interconnect->disable_by_default();
  }
  return {.devices = std::move(devices),
          .network = {.credentials = options.tls_credentials,
                      .peer_timeout = std::chrono::duration_cast<std::chrono::nanoseconds>(
                          options.peer_timeout),
                      .shares_memory = options.shared_memory},
          .compute = options.compute_pool ? std::make_shared<ExternalPool>(options.compute_pool)
                                          : nullptr};
}

Address listening_address(std::string_view listen, bool is_insecure,
                          const EnvironmentOptions& environment) {
  Address address = Address::parse(listen);
  address.host = resolve_host(address.host);
  if (!is_insecure && environment.tls_credentials.empty() && !is_loopback(address.host)) {
    fail(Code::permission_denied,
         "{} is not loopback, so it needs TLS credentials; on a network that you trust, 'insecure' "
         "does without",
         address.host);
  }
  return address;
}

}  // namespace troupe
