#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "devices/cuda/runtime/event.hpp"

namespace troupe::cuda {

/// One thread that looks out for a card's events, so that no other has to wait for them. It polls,
/// because CUDA's own callbacks hold up their stream, and never come once the card has failed.
class Watcher {
 public:
  explicit Watcher(int card);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  /// Drops the tasks that are left.
  ~Watcher();

  /// Runs `task` on its thread when `event` has happened, or cannot happen any more.
  void call_after(std::shared_ptr<const Event> event, std::function<void()> task);

 private:
  struct Watches;

  static void serve(const std::stop_token& stop, int card, Watches& watches);

  /// The thread shares them, because a task may drop the last owner of the watcher.
  std::shared_ptr<Watches> watches_;
  std::jthread thread_;
};

}  // namespace troupe::cuda
