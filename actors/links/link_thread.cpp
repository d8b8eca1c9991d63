#include "actors/links/link_thread.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "actors/links/channel.hpp"
#include "actors/links/spinner.hpp"

namespace troupe {

LinkThread::LinkThread()
    : epoll_(epoll_create1(EPOLL_CLOEXEC), "watch sockets"),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "watch sockets") {
  epoll_event event{.events = EPOLLIN};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, bell_.get(), &event) != 0) {
    fail_with_errno("watch sockets");
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void LinkThread::wake(Channel& channel) {
  const std::scoped_lock lock(mutex_);
  if (is_stopped_) return;
  woken_.push_back(channel.shared_from_this());
  if (woken_.size() == 1) eventfd_write(bell_.get(), 1);
}

void LinkThread::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
  }
  if (!thread_.joinable()) return;
  thread_.request_stop();
  eventfd_write(bell_.get(), 1);
  thread_.join();
  hot_.clear();
  for (const auto& channel : std::exchange(woken_, {})) channel->discard();
  for (const auto& [address, entry] : std::exchange(entries_, {})) entry.channel->discard();
}

void LinkThread::add_socket(int socket, Channel& channel) {
  epoll_event event{.events = EPOLLONESHOT, .data = {.ptr = &channel}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) != 0) {
    fail_with_errno("watch a socket");
  }
}

void LinkThread::watch_socket(int socket, std::uint32_t events, Channel& channel) {
  epoll_event event{.events = events | EPOLLONESHOT, .data = {.ptr = &channel}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket, &event);
}

void LinkThread::remove_socket(int socket) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
}

void LinkThread::run(const std::stop_token& stop) {
  Clock::time_point next_beat = Clock::now() + beat_interval;
  Spinner spinner;
  while (!stop.stop_requested()) {
    const Clock::time_point now = Clock::now();
    if (now >= next_beat) {
      beat();
      next_beat = now + beat_interval;
    }
    const auto until_beat = std::chrono::ceil<std::chrono::milliseconds>(next_beat - now);
    const int sleep_ms = entries_.empty() ? -1 : static_cast<int>(until_beat.count());
    take_events(hot_.empty() ? sleep_ms : 0);
    spinner.goes_on(pump_hot_channels() || hot_.empty());
  }
}

void LinkThread::take_events(int timeout_ms) {
  std::array<epoll_event, 64> events;
  const int count =
      epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()), timeout_ms);
  for (int i = 0; i < count; ++i) {
    if (const auto* channel = static_cast<const Channel*>(events[i].data.ptr)) {
      if (const auto found = entries_.find(channel); found != entries_.end()) heat(found->second);
      continue;
    }
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    std::unique_lock lock(mutex_);
    const auto woken = std::exchange(woken_, {});
    lock.unlock();
    for (const auto& each : woken) heat(entries_.try_emplace(each.get(), each).first->second);
  }
}

void LinkThread::heat(Entry& entry) {
  entry.channel->heat();
  if (std::exchange(entry.is_hot, true)) return;
  entry.busy_at = {};
  hot_.push_back(&entry);
}

bool LinkThread::pump_hot_channels() {
  bool has_moved = false;
  std::erase_if(hot_, [&](Entry* entry) {
    Channel& channel = *entry->channel;
    if (!channel.is_polled()) {
      if (channel.pump()) {
        entry->busy_at = Clock::now();
        has_moved = true;
      }
      if (Clock::now() - entry->busy_at < Spinner::patience) return false;
    }
    entry->is_hot = false;
    channel.cool();
    return true;
  });
  return has_moved;
}

void LinkThread::beat() {
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = next->second;
    if (entry.channel->beat()) {
      heat(entry);
      ++next;
    } else {
      std::erase(hot_, &entry);
      next = entries_.erase(next);
    }
  }
}

}  // namespace troupe
