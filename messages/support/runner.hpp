#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>

#include "troupe/status.hpp"

namespace troupe {

class Link;

using CallId = std::uint64_t;
using TimePoint = std::chrono::steady_clock::time_point;
using Task = std::function<void()>;
using StopCallback = std::stop_callback<Task>;

/// Long enough to mean "no limit", and short enough not to overflow the clock.
inline constexpr std::chrono::nanoseconds max_timeout = std::chrono::years(10);

/// How a call ends when its stop token fires.
inline Status stopped_status() {
  return {Code::cancelled, "the call was cancelled"};
}

/// A thread or a thread pool that computes, so that no handler has to.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  /// Returns at once. The task must not throw. A runner that has stopped drops it.
  virtual void post(Task task) = 0;
  /// Tells a waiting caller that its result will arrive on `link`, which is then worth polling. It
  /// must be called on the runner's own thread.
  virtual void expect_response_on(const std::shared_ptr<Link>& /*link*/) {}
};

}  // namespace troupe
