#pragma once

#include <memory>

#include "actors/admission.hpp"
#include "actors/journal.hpp"
#include "actors/links/link.hpp"
#include "actors/log.hpp"
#include "devices/plan/execute/bound_function.hpp"
#include "messages/call.hpp"

namespace troupe {

class Worker;
struct Workplace;
/// Makes the worker of a new session for a client in another process.
using Hire = std::function<std::shared_ptr<Worker>(Workplace)>;

/// What a node's actors are given instead of making it, so that a simulation can give them its own.
/// The clock is the actor system's, and so comes with its scheduler.
struct Services {
  Devices devices;
  Splitter split = nullptr;
  std::shared_ptr<Runner> compute;
  /// It outlives the actors. Null within an application's actor system.
  Transport* transport = nullptr;
  bool lends_threads = true;
  /// Where other nodes dial this one. Without a host, where its client has.
  Address advertised;
  Log log;
  /// Set in a node that listens.
  Hire hire;
  std::shared_ptr<Admission> admission = std::make_shared<Admission>();
  std::shared_ptr<Journal> journal = std::make_shared<Journal>();

  Placement placement(const DeviceName& device) const {
    return {find_device(devices, device), devices, split};
  }
};

using ServicesPtr = std::shared_ptr<const Services>;

}  // namespace troupe
