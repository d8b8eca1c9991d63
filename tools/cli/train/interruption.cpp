#include "train/interruption.hpp"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <optional>

namespace troupe::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Supervisors such as timeout(1) signal both a process and its group.
constexpr std::chrono::seconds echo_time{1};
constexpr int exit_by_signal = 128;

}  // namespace

Interruption::Interruption() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener_ = std::jthread([this, signals](const std::stop_token& unwanted) {
    const std::stop_callback wake(unwanted,
                                  [self = pthread_self()] { pthread_kill(self, SIGINT); });
    std::optional<Clock::time_point> first;
    for (int received = 0; sigwait(&signals, &received) == 0 && !unwanted.stop_requested();) {
      if (!first) first = Clock::now();
      if (Clock::now() - *first > echo_time) _exit(exit_by_signal + received);
      source_.request_stop();
    }
  });
}

}  // namespace troupe::cli
