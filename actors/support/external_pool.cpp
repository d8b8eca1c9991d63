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
  const Status refusal =
      catch_status([&] { submit_([self = shared_from_this()] { self->run_next(); }); });
  lock.lock();
  // A task may hold an executor's queue or a session's batch, so it must not be dropped.
  if (!refusal.ok()) {
    if (!overflow_) overflow_.emplace(1);
    overflow_->post([this] { run_next(); });
  }
  --active_;
  changed_.notify_all();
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
  lock.unlock();
  if (overflow_) overflow_->stop();
}

}  // namespace troupe
