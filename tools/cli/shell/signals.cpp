#include "shell/signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>

#include "shell/console.hpp"

namespace troupe::cli::shell {
namespace {

using Clock = std::chrono::steady_clock;

/// A call that outlasts Ctrl-C for so long seems stuck.
constexpr std::chrono::seconds patience{1};

sigset_t heard_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGWINCH, SIGCONT}) sigaddset(&signals, each);
  return signals;
}

}  // namespace

Signals::Signals() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (bell_ < 0) throw Error(Code::resource_exhausted, "no file descriptor is left");
  const sigset_t signals = heard_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener_ = std::jthread([this](const std::stop_token& unwanted) { listen(unwanted); });
}

Signals::~Signals() {
  listener_ = {};
  close(bell_);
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
    std::array<pollfd, 2> watched{{{descriptor, POLLIN}, {bell_, POLLIN}}};
    has_input = poll(watched.data(), watched.size(), -1) > 0 && watched[0].revents != 0;
    eventfd_t rings = 0;
    if (watched[1].revents != 0) eventfd_read(bell_, &rings);
  }
}

void Signals::listen(const std::stop_token& unwanted) {
  const std::stop_callback wake(unwanted,
                                [self = pthread_self()] { pthread_kill(self, SIGWINCH); });
  const sigset_t signals = heard_signals();
  Clock::time_point first;
  for (int received = 0; sigwait(&signals, &received) == 0 && !unwanted.stop_requested();) {
    std::unique_lock lock(mutex_);
    const std::stop_source source = interrupt_;
    lock.unlock();
    if (received != SIGINT) {
      needs_redraw_ = true;
    } else if (source.request_stop()) {
      first = Clock::now();
    } else if (Clock::now() - first > patience) {
      remark({{"note:", Style::cyan}, {" the call ends with its running kernel; Ctrl-\\ quits"}});
    }
    eventfd_write(bell_, 1);
  }
}

}  // namespace troupe::cli::shell
