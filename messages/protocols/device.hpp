#pragma once

#include "messages/protocols/common.hpp"

namespace troupe {

/// Reserves some of a device's threads for one run. Dropping it releases them.
using Grant = std::shared_ptr<void>;

/// Asks for `threads` of the device's budget. When they are free, `runner` calls `work`. If other
/// runs would keep half of them busy, it gets one thread only.
struct RequestRun {
  int threads = 1;
  std::shared_ptr<Runner> runner;
  std::function<void(Grant, bool is_single_threaded)> work;
  /// If this fails, as the result of a cancelled call does, the request is dropped.
  Future<> requester{};
};

/// From a dropped Grant.
struct RunEnded {
  int threads = 1;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(RequestRun)
TROUPE_LOCAL_MESSAGE(RunEnded)

namespace troupe {

using DeviceActor = Accepts<RequestRun, RunEnded, Timer>;

}  // namespace troupe
