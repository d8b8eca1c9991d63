#pragma once

#include <atomic>
#include <csignal>
#include <thread>

namespace troupe::cli {

/// Turns any signal that would end the process into a request to stop. A second SIGINT or SIGTERM,
/// a second or more after the first, ends it at once. It must be made before any other thread.
class Interruption {
 public:
  Interruption();

  std::stop_token token() const { return source_.get_token(); }
  /// Whether the first signal was SIGTERM, which asks one process of several to leave.
  bool is_termination() const { return first_signal_ == SIGTERM; }
  /// Also asks to stop if this thread has printed to a pipe whose reader has gone.
  void notice_closed_pipe();

 private:
  std::stop_source source_;
  std::atomic<int> first_signal_ = 0;
  std::jthread listener_;
};

}  // namespace troupe::cli
