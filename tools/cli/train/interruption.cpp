#include "train/interruption.hpp"

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <optional>

#include "support/termination_signals.hpp"

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Supervisors such as timeout(1) signal both a process and its group, so a signal that follows
// within this time counts as the same one.
constexpr std::chrono::seconds echo_time{1};
constexpr int exit_by_signal = 128;

}  // namespace

Interruption::Interruption() {
  const sigset_t signals = block_termination_signals();
  listener_ = std::jthread([this, signals](const std::stop_token& unwanted) {
    const std::stop_callback wake(unwanted,
                                  [self = pthread_self()] { pthread_kill(self, SIGINT); });
    std::optional<Clock::time_point> first;
    for (int received = 0; sigwait(&signals, &received) == 0 && !unwanted.stop_requested();) {
      if (first_signal_ == 0) first_signal_ = received;
      source_.request_stop();
      if (received != SIGINT && received != SIGTERM) continue;
      if (!first) first = Clock::now();
      if (Clock::now() - *first > echo_time) _exit(exit_by_signal + received);
    }
  });
}

// SIGPIPE goes to the thread that wrote, and so never to the listener.
void Interruption::notice_closed_pipe() {
  sigset_t pending;
  if (std::cerr) return;
  if (sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1) source_.request_stop();
}

}  // namespace troupe::cli
