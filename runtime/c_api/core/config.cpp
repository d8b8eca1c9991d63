#include "runtime/c_api/core/config.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>

#include "messages/support/cgroup_limits.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/local_devices.hpp"
#include "runtime/core/local_node.hpp"

namespace troupe::c_api {
namespace {

struct NodeRequest {
  /// A forked child has none of its parent's threads.
  pid_t process;
  int threads_per_run;
  int cpu_budget;
  int cpus;
  int max_gpus;
  std::string tls_credentials;

  friend auto operator<=>(const NodeRequest&, const NodeRequest&) = default;
};

/// As in TensorFlow, 0 defers to a variable of the environment, and then means all cores.
int thread_count(int configured, const char* variable, int cores) {
  if (const char* setting = secure_getenv(variable); configured == 0 && setting != nullptr) {
    const std::string_view text = setting;
    std::from_chars(text.begin(), text.end(), configured);
  }
  return configured > 0 ? std::min(configured, cores) : cores;
}

int device_count(const schema::Config& config, const char* type, int fallback) {
  const auto found = config.device_count().find(type);
  return found != config.device_count().end() ? found->second : fallback;
}

std::shared_ptr<LocalNode> start_node(const NodeRequest& request) {
  LocalNode::Options options = local_node_options({.threads = request.threads_per_run,
                                                   .cpu_devices = request.cpus,
                                                   .tls_credentials = request.tls_credentials});
  options.cpu_budget = request.cpu_budget;
  const auto gpus = std::ssize(options.devices) - request.cpus;
  options.devices.resize(request.cpus + std::clamp<std::ptrdiff_t>(request.max_gpus, 0, gpus));
  return std::make_shared<LocalNode>(options);
}

}  // namespace

Environment environment_for(const schema::Config& config) {
  const int cores = usable_cores();
  const int intra_op =
      thread_count(config.intra_op_parallelism_threads(), "TF_NUM_INTRAOP_THREADS", cores);
  const int inter_op =
      thread_count(config.inter_op_parallelism_threads(), "TF_NUM_INTEROP_THREADS", cores);
  const int cpus = device_count(config, "CPU", 1);
  if (cpus < 1)
    fail(Code::not_found, "there must be a CPU device, but the config asks for {}", cpus);
  const char* credentials = secure_getenv("TROUPE_TLS");
  const NodeRequest request{getpid(),
                            intra_op,
                            std::min(intra_op * inter_op, cores),
                            std::min(cpus, max_cpu_devices),
                            device_count(config, "GPU", INT_MAX),
                            credentials != nullptr ? credentials : ""};

  static std::mutex mutex;
  static std::map<NodeRequest, std::weak_ptr<LocalNode>> nodes;
  const std::scoped_lock lock(mutex);
  std::erase_if(nodes, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LocalNode> node = nodes[request].lock();
  if (!node) nodes[request] = node = start_node(request);
  return Access::make<Environment>(std::move(node));
}

Timeout timeout_from(std::int64_t milliseconds, Timeout fallback) {
  return milliseconds > 0 ? std::chrono::milliseconds(milliseconds) : fallback;
}

}  // namespace troupe::c_api
