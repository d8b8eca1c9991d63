#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "messages/support/unique_fd.hpp"

namespace troupe {

class LinkState;

/// Reads and writes the links that nobody polls, and sends their heartbeats. It spins for a moment
/// on links that have just been busy. Asio does not suit this: it wakes for each packet, even one
/// that a waiter is about to read. Any thread may call any method.
class LinkThread {
 public:
  /// Fixed, because the two sides' timeouts may differ.
  static constexpr std::chrono::milliseconds heartbeat_interval{250};

  LinkThread();
  LinkThread(const LinkThread&) = delete;
  LinkThread& operator=(const LinkThread&) = delete;
  ~LinkThread() { stop(); }

  /// Has the link pumped soon. From then on the thread keeps it until it has ended.
  void wake(LinkState& state);
  /// Ends the thread, and all links, without raising their events.
  void stop();

  void add_socket(int socket, LinkState& state);
  /// Wakes the link once, at the first of these epoll events.
  void watch_socket(int socket, std::uint32_t events, LinkState& state);
  void remove_socket(int socket);

  /// The links add to these counters.
  std::atomic<std::uint64_t> bytes_sent = 0;
  std::atomic<std::uint64_t> bytes_received = 0;

 private:
  using Clock = std::chrono::steady_clock;

  struct Registration {
    std::shared_ptr<LinkState> state;
    /// While spinning, when the link last read or wrote something.
    Clock::time_point busy_at;
    bool is_spinning = false;
  };

  void run(const std::stop_token& stop);
  void take_events(int timeout_ms);
  void begin_spinning(Registration& entry);
  bool pump_spinning_links();
  void heartbeat();

  UniqueFd epoll_;
  UniqueFd wakeup_fd_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<LinkState>> woken_;
  bool is_stopped_ = false;
  std::jthread thread_;

  // For the thread alone.
  std::map<const LinkState*, Registration> links_;
  std::vector<Registration*> spinning_;
};

}  // namespace troupe
