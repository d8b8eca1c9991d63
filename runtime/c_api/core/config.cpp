#include "runtime/c_api/core/config.hpp"

namespace troupe::c_api {

Environment environment_for(const schema::Config& config) {
  EnvironmentOptions options{.threads = std::max(config.intra_op_parallelism_threads(), 0)};
  if (config.device_count().contains("CPU")) options.cpu_devices = config.device_count().at("CPU");
  return Environment(options);
}

Timeout timeout_from(std::int64_t milliseconds, Timeout fallback) {
  return milliseconds > 0 ? std::chrono::milliseconds(milliseconds) : fallback;
}

}  // namespace troupe::c_api
