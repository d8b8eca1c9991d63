#pragma once

#include "messages/protocols/caf.hpp"
//
#include <caf/actor_system_config.hpp>

namespace troupe {

/// How Troupe sets up an actor system of its own. It reads no file and no environment variable.
class SystemConfig : public caf::actor_system_config {
 public:
  SystemConfig();
};

}  // namespace troupe
