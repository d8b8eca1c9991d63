#pragma once

#include <atomic>
#include <mutex>
#include <stop_token>
#include <thread>

namespace troupe::cli::shell {

/// Handles Ctrl-C and changes of the terminal. It must be made before any other thread, so that all
/// inherit its signal mask.
class Signals {
 public:
  enum class Event { input, interrupt, redraw };

  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  /// The token fires with the first Ctrl-C since `forget_interrupt`.
  std::stop_token interrupt() const;
  void forget_interrupt();
  /// Waits until `descriptor` can be read, or for a signal.
  Event wait(int descriptor);

 private:
  void listen(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::stop_source interrupt_;
  std::atomic<bool> needs_redraw_ = false;
  /// An eventfd, which counts signals.
  int wakeup_fd_;
  std::jthread listener_;
};

}  // namespace troupe::cli::shell
