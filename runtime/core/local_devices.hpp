#pragma once

#include "runtime/core/local_node.hpp"
#include "troupe/environment.hpp"

namespace troupe {

inline constexpr int max_cpu_devices = 256;

/// The CPUs with a budget of `threads`, or of all the cores for 0, and then any GPUs.
Devices find_local_devices(int threads, int cpus = 1, std::size_t gpu_memory_limit = 0);

/// The options for a node with the local devices, in an actor system of its own.
LocalNode::Options local_node_options(const EnvironmentOptions& options);

/// `listen`, resolved. Throws PermissionDenied beyond loopback, unless it has TLS or `is_insecure`.
Address listening_address(std::string_view listen, bool is_insecure,
                          const EnvironmentOptions& environment);

}  // namespace troupe
