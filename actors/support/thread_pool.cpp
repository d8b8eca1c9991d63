#include "actors/support/thread_pool.hpp"

#include <algorithm>
#include <utility>

#include "messages/support/fail.hpp"
#include "messages/support/per_thread.hpp"

namespace troupe {
namespace {

// After this many continuations, the tasks that wait for a thread go first.
constexpr int max_continuations = 32;

/// A task ends by running actors' handlers inline, which often post the task that follows. The
/// thread keeps that continuation for itself, so no other thread has to be woken.
struct ContinuationSlot {
  const OwnThreadPool* pool = nullptr;
  Task task;
};

ContinuationSlot& continuation_slot() {
  return per_thread([] { return ContinuationSlot(); });
}

}  // namespace

OwnThreadPool::OwnThreadPool(int max_threads) : max_threads_(max_threads) {
  threads_.emplace_back([this] { serve(); });
}

void OwnThreadPool::post(Task task) {
  if (ContinuationSlot& next = continuation_slot(); next.pool == this && !next.task) {
    next.task = std::move(task);
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  tasks_.push_back(std::move(task));
  if (!idle_threads_.empty()) {
    idle_threads_.back()->notify_one();
    idle_threads_.pop_back();
  } else if (threads_.size() < max_threads_) {
    catch_status([this] { threads_.emplace_back([this] { serve(); }); });
  }
}

void OwnThreadPool::stop() {
  // Dropping a task may post another, so the tasks are destroyed after the lock is released.
  std::deque<Task> dropped;
  std::vector<std::jthread> ending;
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  dropped.swap(tasks_);
  ending.swap(threads_);
  for (std::condition_variable* wake : std::exchange(idle_threads_, {})) wake->notify_one();
}

void OwnThreadPool::serve() {
  std::condition_variable wake;
  ContinuationSlot& next = continuation_slot();
  next.pool = this;
  while ((next.task = take(wake))) {
    for (int i = 0; next.task && i < max_continuations; ++i) std::exchange(next.task, {})();
    const std::scoped_lock lock(mutex_);
    if (next.task && !stopped_) tasks_.push_back(std::exchange(next.task, {}));
  }
}

Task OwnThreadPool::take(std::condition_variable& wake) {
  std::unique_lock lock(mutex_);
  while (tasks_.empty() && !stopped_) {
    idle_threads_.push_back(&wake);
    wake.wait(lock, [&] { return std::ranges::find(idle_threads_, &wake) == idle_threads_.end(); });
  }
  if (stopped_) return {};
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace troupe
