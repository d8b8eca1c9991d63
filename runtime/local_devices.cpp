#include "runtime/local_devices.hpp"

#include <sched.h>

#include "devices/cpu/cpu_device.hpp"
#include "devices/cuda/cuda_device.hpp"
#include "devices/setting.hpp"
#include "messages/fail.hpp"
#include "runtime/partition.hpp"

namespace troupe {
namespace {

constexpr int max_threads = 1024;
constexpr int max_cpus = 256;

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : max_threads;
}

}  // namespace

Devices find_local_devices(int threads, int cpus, std::size_t /*gpu_memory_limit*/) {
  require(cpus >= 1 && cpus <= max_cpus, "cpu_devices must be from 1 to {}, got {}", max_cpus,
          cpus);
  require(threads >= 0 && threads <= max_threads, "threads must be from 0 to {}, got {}",
          max_threads, threads);
  Devices devices;
  for (int i = 0; i < cpus; ++i) {
    devices.push_back(make_cpu_device(threads > 0 ? threads : usable_cores(), i, wants_fusion()));
  }
  for (DevicePtr& gpu : find_cuda_devices()) devices.push_back(std::move(gpu));
  return devices;
}

Host::Options host_options(const EnvironmentOptions& options) {
  require(options.peer_timeout >= std::chrono::seconds(1) &&
              options.peer_timeout <= std::chrono::days(1),
          "the peer timeout must be from 1 s to a day, got {} s", options.peer_timeout.count());
  return {.devices = find_local_devices(options.threads, options.cpu_devices),
          .split = split_across_devices,
          .network = {.credentials = options.tls_credentials,
                      .peer_timeout = std::chrono::duration_cast<std::chrono::nanoseconds>(
                          options.peer_timeout),
                      .shares_memory = options.shared_memory},
          .submit = options.compute_pool};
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
