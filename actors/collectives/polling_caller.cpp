#include "actors/collectives/polling_caller.hpp"

#include <utility>

#include "actors/links/spinner.hpp"

namespace troupe {
namespace {

/// A member's links, while one thread polls them.
class Polled {
 public:
  explicit Polled(const Standing& standing) : standing_(&standing) {}

  bool poll() {
    if (const std::uint64_t version = standing_->links_version(); version != version_) {
      rest(true);
      version_ = version;
      links_ = standing_->links();
    }
    if (!links_) return false;
    bool has_moved = false;
    for (const LinkPtr& link : *links_) has_moved = link->poll() || has_moved;
    return has_moved;
  }

  void rest(bool expects_parcels) const {
    if (!links_) return;
    for (const LinkPtr& link : *links_) link->rest(expects_parcels);
  }

 private:
  const Standing* standing_;
  std::uint64_t version_ = 0;
  Standing::LinkList links_;
};

}  // namespace

ReplyPtr PollingCaller::reply() {
  return std::make_shared<Reply>([self = shared_from_this()](Outcome outcome) {
    const std::scoped_lock lock(self->mutex_);
    self->outcome_ = std::move(outcome);
    self->has_news_ = true;
    self->changed_.notify_one();
  });
}

void PollingCaller::post(Task task) {
  const std::scoped_lock lock(mutex_);
  if (outcome_) return;
  tasks_.push_back(std::move(task));
  has_news_ = true;
  changed_.notify_one();
}

bool PollingCaller::take_news() {
  std::unique_lock lock(mutex_);
  has_news_ = false;
  const std::vector<Task> tasks = std::exchange(tasks_, {});
  const bool has_ended = outcome_.has_value();
  lock.unlock();
  if (has_ended) return false;
  for (const Task& task : tasks) task();
  return true;
}

void PollingCaller::sleep() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return has_news_.load(); });
}

Outcome PollingCaller::wait(const Standing& standing) {
  Polled links(standing);
  Spinner spinner;
  while (true) {
    const bool has_news = has_news_;
    if (has_news && !take_news()) break;
    if (spinner.goes_on(has_news || links.poll())) continue;
    links.rest(true);
    sleep();
  }
  links.rest(standing.is_busy());
  return std::move(*outcome_);
}

}  // namespace troupe
