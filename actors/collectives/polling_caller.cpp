#include "actors/collectives/polling_caller.hpp"

#include <utility>

#include "actors/links/spin_wait.hpp"

namespace troupe {
namespace {

/// A member's links, while one thread polls them.
class PolledLinks {
 public:
  explicit PolledLinks(const MemberStatus& status) : status_(&status) {}

  bool poll() {
    if (const std::uint64_t version = status_->links_version(); version != version_) {
      stop_polling(true);
      version_ = version;
      links_ = status_->links();
    }
    if (!links_) return false;
    bool has_moved = false;
    for (const LinkPtr& link : *links_) has_moved = link->poll() || has_moved;
    return has_moved;
  }

  void stop_polling(bool expects_packets) const {
    if (!links_) return;
    for (const LinkPtr& link : *links_) link->stop_polling(expects_packets);
  }

 private:
  const MemberStatus* status_;
  std::uint64_t version_ = 0;
  MemberStatus::LinkList links_;
};

}  // namespace

ReplyPtr PollingCaller::reply() {
  return std::make_shared<Reply>([self = shared_from_this()](Outcome outcome) {
    const std::scoped_lock lock(self->mutex_);
    self->outcome_ = std::move(outcome);
    self->has_work_ = true;
    self->changed_.notify_one();
  });
}

void PollingCaller::post(Task task) {
  const std::scoped_lock lock(mutex_);
  if (outcome_) return;
  tasks_.push_back(std::move(task));
  has_work_ = true;
  changed_.notify_one();
}

bool PollingCaller::run_tasks() {
  std::unique_lock lock(mutex_);
  has_work_ = false;
  const std::vector<Task> tasks = std::exchange(tasks_, {});
  const bool has_ended = outcome_.has_value();
  lock.unlock();
  if (has_ended) return false;
  for (const Task& task : tasks) task();
  return true;
}

void PollingCaller::sleep() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return has_work_.load(); });
}

Outcome PollingCaller::wait(const MemberStatus& status) {
  PolledLinks links(status);
  SpinWait spin;
  while (true) {
    const bool has_work = has_work_;
    if (has_work && !run_tasks()) break;
    if (spin.keep_spinning(has_work || links.poll())) continue;
    links.stop_polling(true);
    sleep();
  }
  links.stop_polling(status.is_busy());
  return std::move(*outcome_);
}

}  // namespace troupe
