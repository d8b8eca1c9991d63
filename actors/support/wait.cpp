#include "actors/support/wait.hpp"

#include <algorithm>

#include "actors/links/link.hpp"
#include "actors/links/spin_wait.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/simulator.hpp"

namespace troupe {
namespace {

Status exceeded_limit(const WaitLimits& limits) {
  if (limits.stop.stop_requested()) return stopped_status();
  if (limits.deadline == TimePoint::max() || current_time() < limits.deadline) return {};
  return {Code::deadline_exceeded, std::string(limits.timeout_message)};
}

}  // namespace

void CallerThread::post(Task task) {
  const std::scoped_lock lock(mutex_);
  if (has_returned_) return;
  tasks_.push_back(std::move(task));
  has_tasks_ = true;
  woken_.notify_one();
}

void CallerThread::expect_response_on(const LinkPtr& link) {
  if (link && std::ranges::count(links_, link) == 0) links_.push_back(link);
}

Status CallerThread::wait(const Future<>& future, const WaitLimits& limits) {
  Status exceeded;
  for (SpinWait spin; !future.is_ready() && (exceeded = exceeded_limit(limits)).ok();) {
    if (has_tasks_) {
      run_task();
      spin = {};
    } else if (Simulator* simulator = Simulator::current()) {
      simulator->advance();
    } else if (!has_links() || !spin.keep_spinning(poll_links())) {
      stop_polling(false);
      sleep(future, limits);
    }
  }
  stop_polling(true);
  links_.clear();
  // Dropping a task gives its grant back, which must happen outside the lock.
  std::vector<Task> dropped;
  const std::scoped_lock lock(mutex_);
  has_returned_ = true;
  dropped.swap(tasks_);
  return exceeded.ok() ? future.status() : exceeded;
}

bool CallerThread::poll_links() {
  bool has_moved = false;
  for (const LinkPtr& link : links_) has_moved = link->poll() || has_moved;
  return has_moved;
}

void CallerThread::stop_polling(bool /*is_done*/) {
  for (const LinkPtr& link : links_) link->stop_polling(true);
}

void CallerThread::wake() {
  const std::scoped_lock lock(mutex_);
  woken_.notify_one();
}

void CallerThread::run_task() {
  std::unique_lock lock(mutex_);
  Task task = std::move(tasks_.front());
  tasks_.erase(tasks_.begin());
  has_tasks_ = !tasks_.empty();
  lock.unlock();
  // A long kernel must not keep the links from their own thread.
  if (!links_.empty()) stop_polling(false);
  task();
}

void CallerThread::sleep(const Future<>& future, const WaitLimits& limits) {
  const auto wake_up = [self = shared_from_this()](const auto&...) { self->wake(); };
  const Future<>::Subscription on_ready(future, wake_up);
  const std::stop_callback on_stop(limits.stop, wake_up);
  std::unique_lock lock(mutex_);
  woken_.wait_until(lock, limits.deadline, [&] {
    return future.is_ready() || !tasks_.empty() || limits.stop.stop_requested();
  });
}

Status wait_for(const Future<>& future, const WaitLimits& limits) {
  if (future.is_ready()) return future.status();
  return std::make_shared<CallerThread>()->wait(future, limits);
}

void retry_while_unavailable(TimePoint deadline, FunctionRef<void()> connect) {
  constexpr std::chrono::milliseconds interval{50};
  const auto never = Promise<>::make();
  while (true) {
    const Status status = catch_status(connect);
    // The last try is left time to be refused, so that its error says more than "too late".
    if (status.code != Code::unavailable || current_time() + (4 * interval) > deadline) {
      return throw_if_failed(status);
    }
    std::ignore = wait_for(never.future(), {current_time() + interval});
  }
}

}  // namespace troupe
