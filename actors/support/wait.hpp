#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string_view>
#include <vector>

#include "messages/support/function_ref.hpp"
#include "messages/support/future.hpp"
#include "messages/support/runner.hpp"

// The one way for a thread to wait. No handler may use it.
namespace troupe {

/// The actor that holds a call keeps its deadline and hears its stop token. A wait needs limits of
/// its own only if the future is not that of its own call.
struct WaitLimits {
  TimePoint deadline = TimePoint::max();
  std::stop_token stop;
  /// The message of the DeadlineExceeded error.
  std::string_view timeout_message = "it did not answer in time";
};

/// The thread of a caller that waits. It runs the tasks of its own call and polls the links on
/// which its result will arrive, so a short call wakes no other thread.
class CallerThread : public Runner, public std::enable_shared_from_this<CallerThread> {
 public:
  void post(Task task) override;
  void expect_response_on(const std::shared_ptr<Link>& link) override;

  /// Returns the future's status, or DeadlineExceeded or Cancelled if `limits` end the wait first.
  /// It may be called once. Tasks that are posted afterwards are dropped.
  [[nodiscard]] Status wait(const Future<>& future, const WaitLimits& limits = {});

 protected:
  virtual bool has_links() const { return !links_.empty(); }
  /// Returns whether any bytes have moved.
  virtual bool poll_links();
  /// Hands the links back to their own thread, before this one sleeps or returns.
  virtual void stop_polling(bool is_done);

 private:
  void wake();
  void run_task();
  void sleep(const Future<>& future, const WaitLimits& limits);

  std::vector<std::shared_ptr<Link>> links_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<Task> tasks_;
  std::atomic<bool> has_tasks_ = false;
  bool has_returned_ = false;
};

/// Like CallerThread::wait, for a thread that has no tasks to run.
[[nodiscard]] Status wait_for(const Future<>& future, const WaitLimits& limits = {});

/// Calls `connect` again and again while it throws Unavailable, because its peer may be starting.
void retry_while_unavailable(TimePoint deadline, FunctionRef<void()> connect);

inline void throw_if_failed(Status status) {
  if (!status.ok()) throw Error(std::move(status));
}

}  // namespace troupe
