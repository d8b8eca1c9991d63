#pragma once

#include <condition_variable>
#include <mutex>

namespace troupe {

/// A context's enqueued calls. One lock and one signal serve them all, so that a thread can wait
/// for any of several.
struct Backlog {
  static constexpr int max_pending = 256;

  std::mutex mutex;
  std::condition_variable_any call_ended;
  int pending = 0;
};

}  // namespace troupe
