#include "actors/links/link_thread.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "actors/links/link_state.hpp"
#include "actors/links/spin_wait.hpp"

namespace troupe {

LinkThread::LinkThread()
    : epoll_(epoll_create1(EPOLL_CLOEXEC), "watch sockets"),
      wakeup_fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "watch sockets") {
  epoll_event event{.events = EPOLLIN};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wakeup_fd_.get(), &event) != 0) {
    fail_with_errno("watch sockets");
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void LinkThread::wake(LinkState& state) {
  const std::scoped_lock lock(mutex_);
  if (is_stopped_) return;
  woken_.push_back(state.shared_from_this());
  if (woken_.size() == 1) eventfd_write(wakeup_fd_.get(), 1);
}

void LinkThread::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
  }
  if (!thread_.joinable()) return;
  thread_.request_stop();
  eventfd_write(wakeup_fd_.get(), 1);
  thread_.join();
  spinning_.clear();
  for (const auto& state : std::exchange(woken_, {})) state->discard();
  for (const auto& [address, entry] : std::exchange(links_, {})) entry.state->discard();
}

void LinkThread::add_socket(int socket, LinkState& state) {
  epoll_event event{.events = EPOLLONESHOT, .data = {.ptr = &state}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) != 0) {
    fail_with_errno("watch a socket");
  }
}

void LinkThread::watch_socket(int socket, std::uint32_t events, LinkState& state) {
  epoll_event event{.events = events | EPOLLONESHOT, .data = {.ptr = &state}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket, &event);
}

void LinkThread::remove_socket(int socket) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
}

void LinkThread::run(const std::stop_token& stop) {
  Clock::time_point next_heartbeat = Clock::now() + heartbeat_interval;
  SpinWait spin;
  while (!stop.stop_requested()) {
    const Clock::time_point now = Clock::now();
    if (now >= next_heartbeat) {
      heartbeat();
      next_heartbeat = now + heartbeat_interval;
    }
    const auto until_heartbeat = std::chrono::ceil<std::chrono::milliseconds>(next_heartbeat - now);
    const int sleep_ms = links_.empty() ? -1 : static_cast<int>(until_heartbeat.count());
    take_events(spinning_.empty() ? sleep_ms : 0);
    spin.keep_spinning(pump_spinning_links() || spinning_.empty());
  }
}

void LinkThread::take_events(int timeout_ms) {
  std::array<epoll_event, 64> events;
  const int count =
      epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()), timeout_ms);
  for (int i = 0; i < count; ++i) {
    if (const auto* state = static_cast<const LinkState*>(events[i].data.ptr)) {
      if (const auto found = links_.find(state); found != links_.end())
        begin_spinning(found->second);
      continue;
    }
    eventfd_t rings = 0;
    eventfd_read(wakeup_fd_.get(), &rings);
    std::unique_lock lock(mutex_);
    const auto woken = std::exchange(woken_, {});
    lock.unlock();
    for (const auto& each : woken)
      begin_spinning(links_.try_emplace(each.get(), each).first->second);
  }
}

void LinkThread::begin_spinning(Registration& entry) {
  entry.state->begin_spinning();
  if (std::exchange(entry.is_spinning, true)) return;
  entry.busy_at = {};
  spinning_.push_back(&entry);
}

bool LinkThread::pump_spinning_links() {
  bool has_moved = false;
  std::erase_if(spinning_, [&](Registration* entry) {
    LinkState& state = *entry->state;
    if (!state.is_polled()) {
      if (state.pump()) {
        entry->busy_at = Clock::now();
        has_moved = true;
      }
      if (Clock::now() - entry->busy_at < SpinWait::max_spin) return false;
    }
    entry->is_spinning = false;
    state.end_spinning();
    return true;
  });
  return has_moved;
}

void LinkThread::heartbeat() {
  for (auto next = links_.begin(); next != links_.end();) {
    Registration& entry = next->second;
    if (entry.state->heartbeat()) {
      begin_spinning(entry);
      ++next;
    } else {
      std::erase(spinning_, &entry);
      next = links_.erase(next);
    }
  }
}

}  // namespace troupe
