#include "runtime/local_devices.hpp"

#include <sched.h>

#include "devices/cpu/cpu_device.hpp"
#include "devices/cuda/cuda_device.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

constexpr int max_threads = 1024;

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : max_threads;
}

}  // namespace

Devices find_local_devices(int threads) {
  require(threads >= 0 && threads <= max_threads, "threads must be from 0 to {}, got {}",
          max_threads, threads);
  Devices devices = find_cuda_devices();
  devices.insert(devices.begin(), make_cpu_device(threads > 0 ? threads : usable_cores()));
  return devices;
}

}  // namespace troupe
