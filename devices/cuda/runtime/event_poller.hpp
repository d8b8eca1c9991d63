#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "devices/cuda/runtime/event.hpp"

namespace troupe::cuda {

/// One thread that watches a GPU's events, so that no other thread has to wait for them. It polls,
/// because CUDA's host callbacks block their stream, and never run once the GPU has failed.
class EventPoller {
 public:
  explicit EventPoller(int gpu);
  EventPoller(const EventPoller&) = delete;
  EventPoller& operator=(const EventPoller&) = delete;
  /// Drops the tasks that are left.
  ~EventPoller();

  /// Runs `task` on the poller's thread when `event` completes, or can no longer complete.
  void call_after(std::shared_ptr<const Event> event, std::function<void()> task);

 private:
  struct Watches;

  static void serve(const std::stop_token& stop, int gpu, Watches& watches);

  /// Shared with the thread, because a task may drop the last owner of the poller.
  std::shared_ptr<Watches> watches_;
  std::jthread thread_;
};

}  // namespace troupe::cuda
