#include "actors/waiting_caller.hpp"

#include <utility>

namespace troupe {

ReplyPtr WaitingCaller::reply() {
  return std::make_shared<Reply>([self = shared_from_this()](Outcome outcome) {
    // Tasks that will not run are dropped outside the lock: they give their grants back.
    std::vector<Task> dropped;
    const std::scoped_lock lock(self->mutex_);
    dropped.swap(self->tasks_);
    self->outcome_ = std::move(outcome);
    self->changed_.notify_one();
  });
}

void WaitingCaller::post(Task task) {
  const std::scoped_lock lock(mutex_);
  if (outcome_) return;
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

bool WaitingCaller::is_called() {
  const std::scoped_lock lock(mutex_);
  return outcome_ || !tasks_.empty();
}

Outcome WaitingCaller::wait() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return outcome_ || !tasks_.empty(); });
    if (outcome_) break;
    Task task = std::move(tasks_.front());
    tasks_.erase(tasks_.begin());
    lock.unlock();
    std::exchange(task, {})();
    lock.lock();
  }
  if (!outcome_->status.ok()) throw Error(outcome_->status);
  return std::move(*outcome_);
}

}  // namespace troupe
