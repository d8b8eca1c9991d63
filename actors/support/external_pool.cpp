#include "actors/support/external_pool.hpp"

#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {

void ExternalPool::post(Task task) {
  std::unique_lock lock(mutex_);
  if (stopped_) return;
  tasks_.push_back(std::move(task));
  ++active_;
  lock.unlock();
  // If the pool refuses the callback, a task is dropped, and its call ends at its deadline.
  const Status refusal =
      catch_status([&] { submit_([self = shared_from_this()] { self->run_next(); }); });
  Task dropped;
  lock.lock();
  if (!refusal.ok() && !tasks_.empty()) {
    dropped = std::move(tasks_.back());
    tasks_.pop_back();
  }
  --active_;
  changed_.notify_all();
  lock.unlock();
}

void ExternalPool::run_next() {
  std::unique_lock lock(mutex_);
  if (tasks_.empty()) return;
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  ++active_;
  lock.unlock();
  std::exchange(task, {})();
  lock.lock();
  --active_;
  changed_.notify_all();
}

void ExternalPool::stop() {
  std::deque<Task> dropped;
  std::unique_lock lock(mutex_);
  stopped_ = true;
  dropped.swap(tasks_);
  changed_.wait(lock, [this] { return active_ == 0; });
}

}  // namespace troupe
