#include "actors/links/local_links.hpp"

#include <array>
#include <deque>
#include <optional>

#include "messages/support/fail.hpp"

namespace troupe {

class LocalLinks::Channel {
 public:
  void open(int side, Link::Events events) {
    std::unique_lock lock(mutex_);
    inboxes_.at(side).events = std::make_shared<Link::Events>(std::move(events));
    deliver(inboxes_.at(side), lock);
  }

  /// Without a packet, it tells the other end of the link's loss.
  void send_from(int side, std::optional<Packet> packet) {
    std::unique_lock lock(mutex_);
    Inbox& theirs = inboxes_.at(1 - side);
    if (theirs.is_closed) return;
    theirs.packets.push_back(std::move(packet));
    deliver(theirs, lock);
  }

  void close(int side) {
    std::unique_lock lock(mutex_);
    Inbox& ours = inboxes_.at(side);
    ours.is_closed = true;
    const auto dropped = std::pair(std::move(ours.events), std::exchange(ours.packets, {}));
    lock.unlock();
    send_from(side, {});
  }

 private:
  struct Inbox {
    std::shared_ptr<Link::Events> events;
    std::deque<std::optional<Packet>> packets;
    /// Keeps the events in order, although they are raised outside the lock.
    bool is_delivering = false;
    bool is_closed = false;
  };

  static void deliver(Inbox& inbox, std::unique_lock<std::mutex>& lock) {
    if (std::exchange(inbox.is_delivering, true)) return;
    while (inbox.events && !inbox.packets.empty()) {
      std::shared_ptr<Link::Events> events = inbox.events;
      std::optional<Packet> packet = std::move(inbox.packets.front());
      inbox.packets.pop_front();
      lock.unlock();
      if (packet) {
        events->arrived(std::move(*packet));
      } else {
        events->lost({Code::unavailable, "the connection was closed"});
      }
      events.reset();
      lock.lock();
    }
    inbox.is_delivering = false;
  }

  std::mutex mutex_;
  std::array<Inbox, 2> inboxes_;
};

class LocalLinks::End final : public Link {
 public:
  End(std::shared_ptr<Channel> channel, int side) : channel_(std::move(channel)), side_(side) {}
  End(const End&) = delete;
  End& operator=(const End&) = delete;
  // This fails only without memory.
  ~End() override {
    catch_status([this] { channel_->close(side_); });
  }

  void send(Packet packet) override { channel_->send_from(side_, std::move(packet)); }

 private:
  std::shared_ptr<Channel> channel_;
  int side_;
};

LinkPtr LocalLinks::open(std::uint64_t token, Link::Events events) {
  std::unique_lock lock(mutex_);
  std::erase_if(half_open_, [](const auto& entry) { return entry.second.expired(); });
  const auto waiting = half_open_.extract(token);
  std::shared_ptr<Channel> channel = waiting ? waiting.mapped().lock() : nullptr;
  const int side = channel ? 1 : 0;
  if (!channel) half_open_[token] = channel = std::make_shared<Channel>();
  lock.unlock();
  channel->open(side, std::move(events));
  return std::make_shared<End>(std::move(channel), side);
}

}  // namespace troupe
