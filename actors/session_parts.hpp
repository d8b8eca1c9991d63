#pragma once

#include "actors/session_handle.hpp"
#include "actors/spawn.hpp"

namespace troupe {

struct SessionHandle::Parts {
  caf::actor_system& system;
  ServicesPtr services;
  DeviceActors devices;
  SessionActor session;
};

}  // namespace troupe
