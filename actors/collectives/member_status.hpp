#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/links/link.hpp"
#include "messages/call.hpp"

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
    /// Why the member has ended, if it has.
    Status end;
  };

  void set_rank(int rank, int size) {
    change([&] { snapshot_ = {rank, size}; });
  }
  void end(const Status& reason) {
    change([&] { snapshot_.end = reason; });
  }
  /// May be null.
  void set_links(LinkList links) {
    change([&] { links_.swap(links); });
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
  /// Waits until `holds` is true or the deadline has passed.
  template <class Condition>
  Snapshot await(Deadline deadline, const Condition& holds) const {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return holds(snapshot_); });
    return snapshot_;
  }

  LinkList links() const {
    const std::scoped_lock lock(mutex_);
    return links_;
  }
  /// Changes with the links.
  std::uint64_t links_version() const { return links_version_; }
  /// Whether a collective is under way.
  bool is_busy() const { return is_busy_; }

 private:
  template <class Edit>
  void change(const Edit& edit) {
    const std::scoped_lock lock(mutex_);
    edit();
    changed_.notify_all();
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Snapshot snapshot_;
  LinkList links_;
  std::atomic<std::uint64_t> links_version_ = 1;
  std::atomic<bool> is_busy_ = false;
};

}  // namespace troupe
