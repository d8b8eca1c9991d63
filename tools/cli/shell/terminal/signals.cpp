#include "shell/terminal/signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

using Clock = std::chrono::steady_clock;

/// A call that outlasts Ctrl-C for so long seems stuck.
constexpr std::chrono::seconds stuck_after{1};

sigset_t handled_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGWINCH, SIGCONT}) sigaddset(&signals, each);
  return signals;
}

}  // namespace

Signals::Signals() : wakeup_fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wakeup_fd_ < 0) throw Error(Code::resource_exhausted, "no file descriptor is left");
  const sigset_t signals = handled_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener_ = std::jthread([this](const std::stop_token& stop) { listen(stop); });
}

Signals::~Signals() {
  listener_ = {};
  close(wakeup_fd_);
}

std::stop_token Signals::interrupt() const {
  const std::scoped_lock lock(mutex_);
  return interrupt_.get_token();
}

void Signals::forget_interrupt() {
  const std::scoped_lock lock(mutex_);
  interrupt_ = {};
}

Signals::Event Signals::wait(int descriptor) {
  for (bool has_input = false;;) {
    if (interrupt().stop_requested()) return Event::interrupt;
    if (needs_redraw_.exchange(false)) return Event::redraw;
    if (has_input) return Event::input;
    std::array<pollfd, 2> watched{{{descriptor, POLLIN}, {wakeup_fd_, POLLIN}}};
    has_input = poll(watched.data(), watched.size(), -1) > 0 && watched[0].revents != 0;
    eventfd_t rings = 0;
    if (watched[1].revents != 0) eventfd_read(wakeup_fd_, &rings);
  }
}

void Signals::listen(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [self = pthread_self()] { pthread_kill(self, SIGWINCH); });
  const sigset_t signals = handled_signals();
  Clock::time_point first;
  for (int received = 0; sigwait(&signals, &received) == 0 && !stop.stop_requested();) {
    std::unique_lock lock(mutex_);
    const std::stop_source source = interrupt_;
    lock.unlock();
    if (received != SIGINT) {
      needs_redraw_ = true;
    } else if (source.request_stop()) {
      first = Clock::now();
    } else if (Clock::now() - first > stuck_after) {
      print_to_stderr(
          {{"note:", Style::cyan}, {" the call ends with its running kernel; Ctrl-\\ quits"}});
    }
    eventfd_write(wakeup_fd_, 1);
  }
}

}  // namespace troupe::cli::shell
