#pragma once

#include <mutex>

#include "messages/call.hpp"

namespace troupe {

/// The jobs that an executor has launched and that have yet to land. Any thread may use it.
class Flights {
 public:
  void depart();
  void land(const Status& status);

  std::size_t count() const;
  /// The first failure since the last time.
  Status take_failure();
  /// Calls `task` once there are none, which may be now.
  void when_landed(Task task);

 private:
  mutable std::mutex mutex_;
  std::size_t count_ = 0;
  Status failure_;
  Task waiting_;
};

}  // namespace troupe
