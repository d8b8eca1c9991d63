#pragma once

#include "actors/actor.hpp"
#include "actors/compute_threads.hpp"
#include "actors/host.hpp"
#include "actors/spawn.hpp"
#include "actors/system_config.hpp"

namespace troupe {

struct Host::Parts {
  explicit Parts(const Options& options);
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts();

  std::shared_ptr<Transport> transport;
  std::shared_ptr<ThreadPool> compute;
  ServicesPtr services;
  /// Both are absent within the application's actor system.
  std::optional<SystemConfig> config;
  std::optional<caf::actor_system> own_system;
  caf::actor_system* system;
  LocalNode node;
};

}  // namespace troupe
