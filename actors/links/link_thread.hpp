#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "messages/descriptor.hpp"

namespace troupe {

class Channel;

/// Pumps the channels that nobody polls, and keeps their heartbeats. It spins for a moment on those
/// that have just been busy. Asio cannot serve: it wakes for each packet, even one that a waiter is
/// about to read. Any thread may call any method.
class LinkThread {
 public:
  /// Fixed, because the two sides' timeouts may differ.
  static constexpr std::chrono::milliseconds beat_interval{250};

  LinkThread();
  LinkThread(const LinkThread&) = delete;
  LinkThread& operator=(const LinkThread&) = delete;
  ~LinkThread() { stop(); }

  /// Has the channel pumped soon. From then on it is kept until it has ended.
  void wake(Channel& channel);
  /// Ends the thread, and every channel without an event.
  void stop();

  void add_socket(int socket, Channel& channel);
  /// Wakes the channel once, at the first of these epoll events.
  void watch_socket(int socket, std::uint32_t events, Channel& channel);
  void remove_socket(int socket);

  /// Its channels count these.
  std::atomic<std::uint64_t> bytes_sent = 0;
  std::atomic<std::uint64_t> bytes_received = 0;

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::shared_ptr<Channel> channel;
    /// When it has last moved something, if it is hot.
    Clock::time_point busy_at;
    bool is_hot = false;
  };

  void run(const std::stop_token& stop);
  void take_events(int timeout_ms);
  void heat(Entry& entry);
  bool pump_hot_channels();
  void beat();

  Descriptor epoll_;
  Descriptor bell_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Channel>> woken_;
  bool is_stopped_ = false;
  std::jthread thread_;

  // For the thread alone.
  std::map<const Channel*, Entry> entries_;
  std::vector<Entry*> hot_;
};

}  // namespace troupe
