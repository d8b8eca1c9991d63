#pragma once

#include <optional>

#include "actors/caf/system_config.hpp"
#include "actors/links/tcp_transport.hpp"
#include "actors/support/spawn.hpp"
#include "actors/support/thread_pool.hpp"
//
#include <caf/actor_system.hpp>

namespace troupe {

/// Owns the node of this process: its actors, its threads and its transport.
class LocalNode {
 public:
  struct Options {
    Devices devices;
    /// As in WorkerEnv.
    int cpu_budget = 0;
    NetworkOptions network;
    /// As in NodeOptions.
    Address advertised;
    std::size_t session_memory = 0;
    std::size_t weight_cache = 0;
    bool awaits_worker = false;
    /// The application's actor system. Without it, the node starts one.
    caf::actor_system* system = nullptr;
    /// Without it, the node starts compute threads of its own.
    std::shared_ptr<ThreadPool> compute;
    /// A simulation's network, in the place of TCP.
    std::shared_ptr<Transport> transport;
    WorkerEnv::Connector connect;
  };

  /// Throws Unavailable if it cannot listen.
  explicit LocalNode(const Options& options);
  LocalNode(const LocalNode&) = delete;
  LocalNode& operator=(const LocalNode&) = delete;
  /// Ends every actor, and waits for the kernels that are running.
  ~LocalNode();

  const WorkerEnvPtr& env() const { return env_; }
  const NodeActor& actor() const { return actor_; }
  bool is_in_application_system() const { return !own_system_; }

 private:
  std::optional<SystemConfig> config_;
  std::optional<caf::actor_system> own_system_;
  std::shared_ptr<ThreadPool> compute_;
  WorkerEnvPtr env_;
  NodeActor actor_;
};

}  // namespace troupe
