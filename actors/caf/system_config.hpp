#pragma once

#include "messages/protocols/caf.hpp"
//
#include <caf/actor_system_config.hpp>

namespace troupe {

/// Adds what Troupe's actors need to reach other processes: their message types, CAF's I/O module
/// and a broker.
void add_networking(caf::actor_system_config& config);

/// Whether `add_networking` was called on the configuration of `system`.
bool has_networking(const caf::actor_system& system);

/// How Troupe sets up an actor system of its own. It reads no file and no environment variable.
class SystemConfig : public caf::actor_system_config {
 public:
  SystemConfig();
};

}  // namespace troupe
