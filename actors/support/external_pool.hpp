#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "actors/support/thread_pool.hpp"

namespace troupe {

/// The application's own pool, in the place of a node's compute threads. The pool may outlive the
/// node, so it only gets callbacks to `run_next`, and the tasks stay here where `stop` can drop
/// them.
class ExternalPool final : public ThreadPool, public std::enable_shared_from_this<ExternalPool> {
 public:
  explicit ExternalPool(std::function<void(Task)> submit) : submit_(std::move(submit)) {}

  void post(Task task) override;
  void stop() override;

 private:
  void run_next();

  std::function<void(Task)> submit_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  /// Tasks and submissions that are under way.
  int active_ = 0;
  bool stopped_ = false;
  /// Runs the tasks that the application's pool has refused by throwing.
  std::optional<OwnThreadPool> overflow_;
};

}  // namespace troupe
