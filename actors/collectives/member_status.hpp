#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/links/link.hpp"
#include "messages/support/future.hpp"

namespace troupe {

/// The part of a member's state that direct callers read from their threads. Only the member
/// changes it.
class MemberStatus {
 public:
  using LinkList = std::shared_ptr<const std::vector<LinkPtr>>;

  struct Snapshot {
    /// In the present epoch, or else the next. The size is 0 until the member has joined.
    int rank = 0;
    int size = 0;
  };

  void set_rank(int rank, int size) {
    std::unique_lock lock(mutex_);
    snapshot_ = {rank, size};
    lock.unlock();
    joined_.set_status({});
  }
  void end(const Status& reason) {
    ended_.set_status(reason);
    joined_.set_status(reason);
  }
  /// May be null.
  void set_links(LinkList links) {
    const std::scoped_lock lock(mutex_);
    links_.swap(links);
    ++links_version_;
  }
  void set_busy(bool is_busy) { is_busy_ = is_busy; }

  /// Hands the links back to the link thread. A caller that has polled them defers that.
  void stop_polling() const {
    if (const LinkList all = links()) {
      for (const LinkPtr& link : *all) link->stop_polling(true);
    }
  }

  Snapshot snapshot() const {
    const std::scoped_lock lock(mutex_);
    return snapshot_;
  }
  /// Succeeds when the member has its first rank, and fails if it ends before that.
  Future<> joined() const { return joined_.future(); }
  /// Fails with the reason when the member ends.
  Future<> ended() const { return ended_.future(); }

  LinkList links() const {
    const std::scoped_lock lock(mutex_);
    return links_;
  }
  /// Changes with the links.
  std::uint64_t links_version() const { return links_version_; }
  /// Whether a collective is under way.
  bool is_busy() const { return is_busy_; }

 private:
  mutable std::mutex mutex_;
  Promise<> joined_ = Promise<>::make();
  Promise<> ended_ = Promise<>::make();
  Snapshot snapshot_;
  LinkList links_;
  std::atomic<std::uint64_t> links_version_ = 1;
  std::atomic<bool> is_busy_ = false;
};

}  // namespace troupe
